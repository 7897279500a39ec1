import { fromBinary, toBinary } from '@bufbuild/protobuf';
import pLimit from 'p-limit';
import { type CommentRecord, CommentRecordSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { type Key, keyBytes } from '../../model/key.ts';
import { REACTION_KINDS } from '../../model/reaction-kinds.ts';
import { asBuffer, NO_BYTES } from '../../platform/bytes.ts';
import { type Cassandra, FINAL_STAMP } from '../../platform/cassandra.ts';
import { createCassandraEdgeStore } from '../../platform/edges/cassandra.ts';
import {
  type BackfillStore,
  type CommentStore,
  type ExclusionKey,
  type ExclusionStore,
  type InteractionStore,
  isExcludedAt,
  REACTION_TABLES,
} from './interaction-store.ts';

/** A write recounts one shard, and a read sums a post's shards. */
const SHARD_COUNT = 64;
const READ_CONCURRENCY = 50;

const getShard = ({ id }: ExclusionKey): number => id.readUInt8() % SHARD_COUNT;

export function createCassandraInteractionStore(db: Cassandra): InteractionStore {
  function writeComment(comment: CommentRecord, timestamp: number): Promise<void> {
    const record = asBuffer(toBinary(CommentRecordSchema, comment));
    const query = 'INSERT INTO comments (id, record) VALUES (?, ?) USING TIMESTAMP ?';
    return db.write(query, [comment.id, record, timestamp]);
  }
  const comments: CommentStore = {
    put: (comment) => writeComment(comment, comment.text === '' ? FINAL_STAMP - 1 : comment.stamp),
    anonymize: (comment) => writeComment({ ...comment, userId: '', text: '' }, FINAL_STAMP),
    async get(ids) {
      const found = await db.lookUp<{ record: Buffer }>('SELECT id, record FROM comments WHERE id IN ?', ids);
      return found.map(([row]) => row && fromBinary(CommentRecordSchema, row.record));
    },
    async remove(id) {
      await db.run('DELETE FROM comments USING TIMESTAMP ? WHERE id = ?', [FINAL_STAMP, id]);
    },
  };
  const backfill: BackfillStore = {
    async getCursor() {
      const [row] = await db.run<{ cursor: Buffer | null }>('SELECT cursor FROM reaction_backfill WHERE id = 0');
      return row && (row.cursor ?? NO_BYTES);
    },
    putCursor: (cursor) => db.write('INSERT INTO reaction_backfill (id, cursor) VALUES (?, ?)', [0, asBuffer(cursor)]),
  };
  return {
    reactions: createCassandraEdgeStore(db, REACTION_TABLES),
    comments,
    exclusions: createCassandraExclusionStore(db),
    backfill,
  };
}

function createCassandraExclusionStore(db: Cassandra): ExclusionStore {
  const limitReads = pLimit(READ_CONCURRENCY);

  /** Versions only increase, so the recount that has seen every write has the highest timestamp. */
  async function recountShard(key: ExclusionKey): Promise<void> {
    const partition = [keyBytes(key.post), getShard(key)];
    const counts = REACTION_KINDS.map(() => 0);
    let versionSum = 0;
    const query = 'SELECT kind, version FROM excluded_reactions WHERE post = ? AND shard = ?';
    for await (const rows of db.pages<{ kind: number; version: number }>(query, partition)) {
      for (const { kind, version } of rows) {
        versionSum += version;
        if (isExcludedAt(version)) counts[kind] = (counts[kind] as number) + 1;
      }
    }
    await db.write('INSERT INTO excluded_counts (post, shard, counts) VALUES (?, ?, ?) USING TIMESTAMP ?', [
      ...partition,
      counts,
      versionSum,
    ]);
  }

  async function getVersion(key: ExclusionKey): Promise<number> {
    const [row] = await db.run<{ version: number }>(
      'SELECT version FROM excluded_reactions WHERE post = ? AND shard = ? AND id = ?',
      [keyBytes(key.post), getShard(key), key.id],
    );
    return row?.version ?? 0;
  }

  const readShards = (posts: readonly Key[]): Promise<{ shard: number; counts: number[] }[][]> =>
    db.lookUp('SELECT post, shard, counts FROM excluded_counts WHERE post IN ?', posts.map(keyBytes));

  return {
    getVersions: (keys) => limitReads.map(keys, getVersion),
    async putVersions(rows) {
      await db.runEach(
        'INSERT INTO excluded_reactions (post, shard, id, kind, version) VALUES (?, ?, ?, ?, ?) USING TIMESTAMP ?',
        rows.map((row) => [keyBytes(row.post), getShard(row), row.id, row.kindIndex, row.version, row.version]),
      );
      const shards = [...new Map(rows.map((row) => [row.post + getShard(row), row])).values()];
      await limitReads.map(shards, recountShard);
    },
    getCounts: async (posts) =>
      (await readShards(posts)).map((shards) =>
        REACTION_KINDS.map((_, kindIndex) => shards.reduce((sum, { counts }) => sum + (counts[kindIndex] ?? 0), 0)),
      ),
    async removePost(post) {
      const [shards = []] = await readShards([post]);
      if (shards.length === 0) return;
      await db.run('DELETE FROM excluded_reactions WHERE post = ? AND shard IN ?', [
        keyBytes(post),
        shards.map(({ shard }) => shard),
      ]);
      await db.run('DELETE FROM excluded_counts WHERE post = ?', [keyBytes(post)]);
    },
  };
}
