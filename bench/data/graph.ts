import { readFile } from 'node:fs/promises';
import { gunzipSync } from 'node:zlib';

export interface Account {
  id: string;
  following: Account[];
  followers: Account[];
}

export interface Graph {
  accounts: Account[];
  /** Distinct follows, without self-follows. */
  follows: number;
}

/**
 * Reads an edge list, gzipped or not: `a b` or `a,b` on a line means that `a` follows `b`.
 * It shares no code with the importer, whose result it is compared with.
 */
export async function readGraph(file: string): Promise<Graph> {
  const bytes = await readFile(file);
  const isGzip = bytes[0] === 0x1f && bytes[1] === 0x8b;
  const text = (isGzip ? gunzipSync(bytes) : bytes).toString();

  const byId = new Map<string, Account>();
  const accountOf = (id: string): Account => {
    const account = byId.get(id) ?? { id, following: [], followers: [] };
    byId.set(id, account);
    return account;
  };
  for (const [, userId, targetId] of text.matchAll(/^[ \t]*([^#\s,][^\s,]*)[ \t,]+([^\s,]+)/gm)) {
    if (userId && targetId && userId !== targetId) accountOf(userId).following.push(accountOf(targetId));
  }

  const accounts = [...byId.values()];
  let follows = 0;
  for (const account of accounts) {
    account.following = [...new Set(account.following)];
    for (const target of account.following) target.followers.push(account);
    follows += account.following.length;
  }
  if (follows === 0) throw new Error(`${file} holds no follows`);
  return { accounts, follows };
}

/** The authors whose posts are in the reader's home timeline. */
export function sourcesOf(reader: Account): Account[] {
  return [reader, ...reader.following];
}

export function idsOf(accounts: readonly Account[]): string[] {
  return accounts.map(({ id }) => id);
}
