import { readFileSync } from 'node:fs';
import { SetupError } from '../errors.ts';
import type { Connection } from './connection.ts';

const CHECK_SCRIPT = `#!lua flags=allow-oom\n${readFileSync(new URL('./lua/check-commands.lua', import.meta.url), 'utf8')}`;
const DENIED = /\bNOPERM\b|\bunknown (sub)?command\b/;

/** Converts a reply that denies a command, or a key, to a SetupError. Redis's message names what it denied. */
export function toPermissionError({ message }: Error): SetupError | undefined {
  return DENIED.test(message) ? new SetupError(`Redis denies a required command: ${message}`) : undefined;
}

/** Throws a SetupError that names each required command that the server denies. `key` is a temporary key. */
export async function assertCommandsAllowed(
  connection: Connection,
  key: string,
  { isCluster, isAsking }: { isCluster: boolean; isAsking: boolean },
): Promise<void> {
  const commands: [name: string, ...args: string[]][] = [
    ['INFO', 'replication'],
    ['EVAL', 'return 0', '0'],
    ['EVALSHA', '0'.repeat(40), '0'],
  ];
  // First, because ASKING applies to the next command, which must not be one with keys.
  if (isCluster) commands.unshift(['ASKING']);
  const results = await Promise.allSettled(commands.map(([name, ...args]) => connection.sendCommand(name, args)));
  const denied = commands
    .filter(([name], index) => {
      const result = results[index];
      // A server that does not implement ASKING never replies ASK.
      return result?.status === 'rejected' && (name === 'ASKING' ? /NOPERM/ : DENIED).test(result.reason.message);
    })
    .map(([name]) => name);
  if (!denied.includes('EVAL')) {
    const names = await connection.sendCommand<Buffer[]>('eval', [CHECK_SCRIPT, 1, key], isAsking);
    denied.push(...names.map(String));
  }
  if (denied.length > 0)
    throw new SetupError(`Redis denies required commands: ${denied.join(', ')}. Allow them in the user's ACL`);
}
