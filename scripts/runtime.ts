import { execFileSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { projectRoot } from './paths.ts';

export type Runtime = 'node' | 'deno';

/** `TEST_RUNTIME=deno npm test` runs every launched `feedmesh` under Deno. */
export function defaultRuntime(): Runtime {
  const runtime = process.env.TEST_RUNTIME || 'node';
  if (runtime === 'node' || runtime === 'deno') return runtime;
  throw new Error(`TEST_RUNTIME must be node or deno, not ${runtime}`);
}

let denoPath: string | undefined;

/** Deno itself: the `deno` command of its npm package is a wrapper that passes no signal on. */
export function findDeno(): string {
  const wrapper = join(projectRoot, 'node_modules', '.bin', 'deno');
  const env = { ...process.env, DENO_NO_UPDATE_CHECK: '1' };
  denoPath ??= execFileSync(wrapper, ['eval', 'console.log(Deno.execPath())'], { env, encoding: 'utf8' }).trim();
  return denoPath;
}

/** The permissions of docs/installing.md, with the temporary folder as the one for data and keys. */
export function denoRunArgs(env: NodeJS.ProcessEnv): string[] {
  const always = [
    'run',
    '--no-prompt',
    '--no-lock',
    '--allow-net',
    '--allow-env',
    '--allow-sys=hostname,uid,gid',
    `--allow-read=${projectRoot},${tmpdir()}`,
  ];
  return env.FEEDMESH_CASSANDRA ? always : [...always, `--allow-write=${tmpdir()}`];
}
