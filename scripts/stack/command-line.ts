import { readFile } from 'node:fs/promises';
import { run } from './run.ts';

/** The command line of a process, or '' if it has ended. */
export function commandLineOf(pid: number): Promise<string> {
  // Slim Linux images have no ps.
  const commandLine =
    process.platform === 'linux'
      ? readFile(`/proc/${pid}/cmdline`, 'utf8')
      : run('ps', ['-ww', '-o', 'args=', '-p', String(pid)]);
  return commandLine.catch(() => '');
}
