import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { projectRoot } from '../../scripts/paths.ts';
import { findDeno, type Runtime } from '../../scripts/runtime.ts';

/** What runs the servers. */
export interface ServerRuntime {
  runtime: Runtime;
  nodePath?: string;
  /** The built checkout that the servers and commands run from, if not this one. */
  buildRoot?: string;
  /** With its version. */
  name: string;
}

export const THIS_NODE: ServerRuntime = { runtime: 'node', name: `Node ${process.versions.node}` };

/** Takes `deno` or its path for the project's own Deno, or else the path of a Node. Undefined if it is neither. */
export function findRuntime(given: string): ServerRuntime | undefined {
  const isDeno = given === 'deno' || given === join(projectRoot, 'node_modules', '.bin', 'deno');
  const { stdout } = spawnSync(isDeno ? findDeno() : given, ['--version'], { encoding: 'utf8' });
  const version = (isDeno ? /^deno (\S+)/ : /^v(\d\S+)/).exec(stdout ?? '')?.[1];
  if (!version) return undefined;
  return isDeno
    ? { runtime: 'deno', name: `Deno ${version}` }
    : { runtime: 'node', nodePath: given, name: `Node ${version}` };
}
