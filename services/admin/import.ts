import type { BulkLoadRequest, ImportRequest } from '../../gen/feedmesh/v1/admin_pb.ts';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import type { AccountFact, Record } from '../../gen/feedmesh/v1/record_pb.ts';
import { loadOne } from '../hydration/define-loader.ts';
import type { ServiceClients } from '../hydration/service-clients.ts';
import { checkId, checkOptionalId, checkSize, invalidField, isId } from '../model/fields.ts';
import { LoadTally } from '../model/load-tally.ts';
import { REACTION_KINDS } from '../model/reaction-kinds.ts';
import { chunks } from '../platform/collections.ts';
import type { Parts } from './parts.ts';
import { BATCH_TIMEOUT } from './parts.ts';

const MAX_RECORDS = 2000;
/** An owner stores these under one journal entry. */
const RECORDS_PER_CALL = 500;
const MAX_FOLLOWS = 20_000;
const MAX_POSTS = 2000;
const COUNT_TIMEOUT_MS = 3_600_000;

type Fact = NonNullable<Record['fact']['case']>;

/** Posts come before the reactions to them. */
export const OWNED_FACTS: [owner: keyof ServiceClients, facts: Fact[]][] = [
  [
    'graph',
    ['privateAccount', 'suspendedAccount', 'follow', 'followRequest', 'block', 'mute', 'list', 'listMember', 'profile'],
  ],
  ['publish', ['post']],
  ['interaction', [...REACTION_KINDS]],
];

export function importRecords(parts: Parts, { records, loadId }: ImportRequest): Promise<LoadTally> {
  checkSize('records', records.length, MAX_RECORDS, 'records');
  checkOptionalId('load_id', loadId);
  const store = (): Promise<LoadTally> => storeRecords(parts, records, loadId, RECORDS_PER_CALL);
  return loadId ? parts.loads.runBatch(loadId, store) : store();
}

/** The one import pipeline. Each owner keeps the newer version; a record without a time loses to anything stored. */
export async function storeRecords(
  { owners, hydrator, erase }: Parts,
  records: Record[],
  loadId: string,
  recordsPerCall: number,
): Promise<LoadTally> {
  const tally = new LoadTally();
  const rows = tally.accept(records, (record, index) => {
    const { fact, removed } = record;
    if (!fact.case) throw invalidField('fact', 'is required');
    if (fact.case === 'erasedAccount') checkId('user_id', fact.value.userId);
    if (fact.case === 'erasedAccount' && removed) throw invalidField('removed', 'cannot undo an erasure');
    return { record, index, fact: fact.case };
  });

  for (const { record } of rows.filter(({ fact }) => fact === 'erasedAccount')) {
    const { userId } = record.fact.value as AccountFact;
    const { status } = await loadOne(hydrator.direct.accounts, userId);
    await erase(userId);
    tally.count(1, Number(status !== AccountStatus.ERASED));
  }
  for (const [owner, facts] of OWNED_FACTS) {
    const owned = rows.filter(({ fact }) => facts.includes(fact));
    for (const chunk of chunks(owned, recordsPerCall)) {
      // An erasure overrules every record that names the user, as a delete would.
      const erasedIds = await findErasedUsers(
        hydrator,
        chunk.flatMap(({ record }) => usersOf(record)),
      );
      const allowed = chunk.filter(
        ({ record }) => erasedIds.size === 0 || !usersOf(record).some((userId) => erasedIds.has(userId)),
      );
      const request = { records: allowed.map(({ record }) => record), loadId };
      const { outcome } = await owners[owner].importRecords(request, BATCH_TIMEOUT);
      tally.unchanged += chunk.length - allowed.length;
      tally.include(
        outcome,
        allowed.map(({ index }) => index),
      );
    }
  }
  return tally;
}

async function findErasedUsers(hydrator: Parts['hydrator'], userIds: string[]): Promise<Set<string>> {
  const accounts = await (await hydrator.sync()).accounts.getMany([...new Set(userIds)].filter(isId));
  return new Set(accounts.filter(({ status }) => status === AccountStatus.ERASED).map(({ id }) => id));
}

function usersOf({ fact }: Record): string[] {
  if (!fact.case) return [];
  if (fact.case === 'post') return [fact.value.authorId];
  return fact.case === 'follow' || fact.case === 'followRequest'
    ? [fact.value.userId, fact.value.targetId]
    : [fact.value.userId];
}

/** Converts the rows to records, and imports those. */
export async function loadBatch(
  parts: Parts,
  { loadId, follows, posts }: BulkLoadRequest,
): Promise<{ follows: LoadTally['outcome']; posts: LoadTally['outcome'] }> {
  checkId('load_id', loadId);
  checkSize('follows', follows.length, MAX_FOLLOWS, 'rows');
  checkSize('posts', posts.length, MAX_POSTS, 'rows');
  const followRecords = follows.map(({ userId, targetId, followTime }) =>
    toRecord({ case: 'follow', value: { $typeName: 'feedmesh.v1.PairFact', userId, targetId } }, followTime),
  );
  const postRecords = posts.map((value) => toRecord({ case: 'post', value }, undefined));
  return parts.loads.runBatch(loadId, async () => ({
    // These follows are not journaled, so no journal entry limits their number in a call.
    follows: (await storeRecords(parts, followRecords, loadId, MAX_FOLLOWS)).outcome,
    posts: (await storeRecords(parts, postRecords, loadId, MAX_POSTS)).outcome,
  }));
}

/** A literal, because `create` is a measurable share of the CPU time for an imported follow. */
function toRecord(fact: Record['fact'], time: Record['time']): Record {
  return { $typeName: 'feedmesh.v1.Record', fact, time, removed: false };
}

export async function finishLoad({ owners, loads }: Parts, loadId: string): Promise<void> {
  checkId('load_id', loadId);
  await loads.runBatch(loadId, () => owners.graph.countImportedFollows({ loadId }, { timeoutMs: COUNT_TIMEOUT_MS }));
  await loads.finish(loadId);
}
