import type { Command } from 'commander';
import { vi } from 'vitest';

/** Runs `command` in this process. Returns its output and its exit code. */
export async function runCommand(command: Command, args: string[]) {
  const output = { stdout: '', stderr: '' };
  const capture = (stream) => (text) => {
    output[stream] += text;
    return true;
  };
  const spies = [
    vi.spyOn(console, 'log').mockImplementation((line) => capture('stdout')(`${line}\n`)),
    vi.spyOn(process.stdout, 'write').mockImplementation(capture('stdout')),
    vi.spyOn(process.stderr, 'write').mockImplementation(capture('stderr')),
  ];
  const code = await command
    .exitOverride()
    .parseAsync(args, { from: 'user' })
    .then(
      () => process.exitCode ?? 0,
      ({ exitCode }) => exitCode ?? 'crashed',
    );
  process.exitCode = undefined;
  for (const spy of spies) spy.mockRestore();
  return { ...output, code };
}
