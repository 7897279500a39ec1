import { timingSafeEqual } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { ErrorReason } from '../../../gen/feedmesh/v1/error_pb.ts';
import type { Background } from '../background.ts';
import { variableOf } from '../config.ts';
import { Failure, SetupError } from '../errors.ts';

/** Each includes those before it. */
const RIGHTS = ['read', 'write', 'admin'] as const;
export type Right = (typeof RIGHTS)[number];

const RELOAD_MS = 1000;

export interface KeySettings {
  /** Has every right. */
  apiKey: string;
  apiKeys: string;
  apiKeysFile: string;
}

interface Key {
  secret: Buffer;
  right: Right;
}

export function bearerOf(authorization: string | undefined): string {
  return /^bearer +(.*)$/i.exec(authorization ?? '')?.[1] ?? '';
}

/** The keys that are valid now. Their file is read again and again, so that one is rotated without a restart. */
export class ApiKeys {
  private keys: Key[];

  constructor({ apiKey, apiKeys, apiKeysFile }: KeySettings, background: Background) {
    const fixed = [{ secret: Buffer.from(apiKey), right: 'admin' as const }, ...parseKeys('apiKeys', apiKeys)];
    const load = (): Key[] => [...fixed, ...parseKeys('apiKeysFile', apiKeysFile && readKeyFile(apiKeysFile))];
    this.keys = load();
    // A file that has gone bad leaves the keys as they were.
    if (apiKeysFile) background.repeat('reading the API keys', RELOAD_MS, async () => (this.keys = load()));
  }

  /** Returns the key's right, or throws. */
  check(authorization: string | undefined, needed: Right = 'read'): Right {
    const given = Buffer.from(bearerOf(authorization));
    const key = this.keys.find(({ secret }) => given.length === secret.length && timingSafeEqual(given, secret));
    if (!key) throw new Failure(ErrorReason.INVALID_API_KEY, 'send the API key as "authorization: Bearer <key>"');
    if (RIGHTS.indexOf(key.right) < RIGHTS.indexOf(needed)) throw lacksRight(needed);
    return key.right;
  }
}

export function lacksRight(needed: Right): Failure {
  return new Failure(ErrorReason.KEY_LACKS_RIGHT, `this needs an API key with the ${needed} right`);
}

function readKeyFile(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    throw new SetupError(`cannot read ${variableOf('apiKeysFile')}: ${(error as Error).message}`);
  }
}

/** Errors give an entry's number and not its text, which is a secret. */
function parseKeys(setting: string, text: string): Key[] {
  const entries = text.replace(/^\s*#.*$/gm, '').split(/[,\r\n]/);
  return entries
    .map((entry) => entry.trim())
    .filter(Boolean)
    .map((entry, index) => {
      const [, right, secret] = /^(read|write|admin) *: *([!-~]+)$/i.exec(entry) ?? [];
      if (!right || !secret)
        throw new SetupError(`entry ${index + 1} of ${variableOf(setting)} must be read:KEY, write:KEY or admin:KEY`);
      return { secret: Buffer.from(secret), right: right.toLowerCase() as Right };
    });
}
