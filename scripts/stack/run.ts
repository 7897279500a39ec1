import { execFile } from 'node:child_process';
import { delimiter, dirname, isAbsolute } from 'node:path';

/** Runs a program to its end and returns all that it printed. A failure carries that output too. */
export function run(command: string, args: string[], cwd?: string): Promise<string> {
  // A fetched program must find the ones fetched with it, as Maven does Java.
  const PATH = isAbsolute(command) ? `${process.env.PATH}${delimiter}${dirname(command)}` : process.env.PATH;
  return new Promise((resolve, reject) => {
    execFile(command, args, { cwd, env: { ...process.env, PATH }, maxBuffer: 2 ** 26 }, (error, stdout, stderr) => {
      if (error) reject(new Error(`${error.message.trim()}\n${stdout}`.trim()));
      else resolve(stdout + stderr);
    });
  });
}
