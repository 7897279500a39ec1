import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** What an embedded server makes for itself, by the name of its file. */
type KeyName = 'api-key' | 'jwt-secret';

export function keyFileIn(dataDir: string, name: KeyName = 'api-key'): string {
  return join(dataDir, name);
}

/** The key that an embedded server made for itself, or an empty string. */
export function readKeptKey(dataDir: string, name?: KeyName): string {
  const file = keyFileIn(dataDir, name);
  return existsSync(file) ? readFileSync(file, 'utf8').trim() : '';
}

export function keepKey(dataDir: string, name?: KeyName): string {
  const kept = readKeptKey(dataDir, name);
  if (kept) return kept;
  const key = randomBytes(24).toString('hex');
  writeFileSync(keyFileIn(dataDir, name), `${key}\n`, { mode: 0o600 });
  return key;
}
