import { join } from 'node:path';
import { startChild } from '../child.ts';
import { projectRoot } from '../paths.ts';

/** Runs a built script, as npm does. */
export async function runScript(name: string, ...args: string[]): Promise<{ code: number | null; output: string }> {
  const child = await startChild(process.execPath, [join(projectRoot, 'dist', 'scripts', `${name}.js`), ...args]);
  return { code: await child.exited, output: child.output() };
}
