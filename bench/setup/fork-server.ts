import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import type { Cleanups } from './cleanups.ts';

/** Runs a module that is sent its settings, and answers with the port that it listens on. */
export async function forkServer(
  module: URL,
  settings: object,
  cleanups: Cleanups,
): Promise<{ child: ChildProcess; pid: number; port: number }> {
  const child = fork(module, { execArgv: [] });
  const exited = once(child, 'exit');
  cleanups.add(() => {
    child.kill();
    return exited;
  });
  child.send(settings);
  const [port] = await Promise.race([once(child, 'message'), exited.then(() => [])]);
  if (!port || !child.pid) throw new Error(`${module.pathname} did not start`);
  return { child, pid: child.pid, port };
}
