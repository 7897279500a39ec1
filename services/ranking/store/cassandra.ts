import { EngagementKind } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { BoardPeriod } from '../../../gen/feedmesh/v1/ranking_pb.ts';
import { keyBytes, keyFrom } from '../../model/key.ts';
import { MINUTE_MS } from '../../model/time.ts';
import { type Cassandra, FINAL_STAMP } from '../../platform/cassandra.ts';
import { chunks, flatten } from '../../platform/collections.ts';
import { mapSection } from '../../platform/sections.ts';
import { type EngagementRow, KEPT_MS, type RankingStore } from './ranking-store.ts';

const CREDIT_SHARDS = [0, 1, 2, 3];
const CREDITS_A_STEP = 1000;
/** One request reads each of these users with each of their posts. */
const USERS_A_READ = 20;
const ROWS_PER_WRITE = 25;
const EITHER = 'is_view IN (false, true)';
const ENGAGEMENTS = 'SELECT user_id, post, kind, comment_id, stamp, is_on FROM engagements';

interface StoredEngagement {
  user_id: string;
  post: Buffer;
  kind: number;
  comment_id: string;
  stamp: number;
  is_on: boolean;
}

interface StoredCredit {
  who: Buffer;
  post: Buffer;
  kind: number;
  version: number;
  is_on: boolean;
}

const ttlOf = (rows: keyof typeof KEPT_MS): string => `TTL ${KEPT_MS[rows] / 1000}`;
const engagementsOf = (rows: StoredEngagement[]): EngagementRow[] =>
  rows.map(({ user_id, post, kind, comment_id, stamp, is_on }) => ({
    userId: user_id,
    post: keyFrom(post),
    kind,
    commentId: comment_id ?? '',
    stamp,
    isOn: is_on,
  }));

/** One request at a time: a consumer's whole batch at once would queue the live calls behind it in Cassandra. */
const runSequentially = <In, Out>(items: In[], task: (item: In) => Promise<Out>): Promise<Out[]> =>
  Array.fromAsync(items, task);

export function createCassandraRankingStore(db: Cassandra): RankingStore {
  return {
    addEngagements: (allRows) =>
      runSequentially(chunks(allRows, ROWS_PER_WRITE), (rows) =>
        db.runEach(
          `INSERT INTO engagements (user_id, is_view, post, kind, comment_id, stamp, is_on) VALUES (?, ?, ?, ?, ?, ?, ?)
         USING ${ttlOf('engagements')}`,
          rows.map(({ userId, post, kind, commentId, stamp, isOn }) => [
            userId,
            kind === EngagementKind.COMPLETION,
            keyBytes(post),
            kind,
            commentId,
            stamp,
            isOn,
          ]),
        ),
      ).then(() => {}),
    engagementsWith: (pairs, includesViews = true) =>
      runSequentially(chunks([...Map.groupBy(pairs, ({ userId }) => userId)], USERS_A_READ), async (users) => {
        const wanted = new Set(users.flatMap(([userId, own]) => own.map(({ post }) => post + userId)));
        const posts = new Set(users.flatMap(([, own]) => own.map(({ post }) => post)));
        const rows = await db.run<StoredEngagement>(
          `${ENGAGEMENTS} WHERE user_id IN ? AND is_view IN ? AND post IN ?`,
          [users.map(([userId]) => userId), includesViews ? [false, true] : [false], [...posts].map(keyBytes)],
        );
        return engagementsOf(rows).filter(({ post, userId }) => wanted.has(post + userId));
      }).then(flatten),
    latestEngagements: async (userIds, limit, areViews) =>
      engagementsOf(
        await db.runIn(`${ENGAGEMENTS} WHERE user_id IN ? AND is_view = ? PER PARTITION LIMIT ?`, userIds, [
          areViews,
          limit,
        ]),
      ),
    scanEngagements: (userId) =>
      mapSection(db.scan(`${ENGAGEMENTS} WHERE user_id = ? AND ${EITHER}`, [userId]), engagementsOf),

    /** The version is part of the write's timestamp, so the highest wins whichever comes last. */
    putCredits: (credits) =>
      db.runEach(
        `INSERT INTO heat_credits (shard, minute, who, post, kind, version, is_on) VALUES (?, ?, ?, ?, ?, ?, ?)
         USING TIMESTAMP ? AND ${ttlOf('credits')}`,
        credits.map(({ minute, who, post, kind, version, isOn }) => [
          who.readUInt8() % CREDIT_SHARDS.length,
          ...[minute, who, keyBytes(post), kind, version, isOn],
          minute * MINUTE_MS * 1000 + version,
        ]),
      ),
    scanCredits: (minute) =>
      mapSection(
        db.scan<StoredCredit>(
          'SELECT who, post, kind, version, is_on FROM heat_credits WHERE minute = ? AND shard IN ?',
          [minute, CREDIT_SHARDS],
          CREDITS_A_STEP,
        ),
        (rows) =>
          rows.map(({ who, post, kind, version, is_on }) => ({
            minute,
            who,
            post: keyFrom(post),
            kind,
            version,
            isOn: is_on,
          })),
      ),

    addSeen: (userId, posts) =>
      db.runEach(
        `INSERT INTO seen_posts (user_id, post) VALUES (?, ?) USING ${ttlOf('seen')}`,
        posts.map((post) => [userId, keyBytes(post)]),
      ),
    async seen(userId, limit) {
      const rows = await db.run<{ post: Buffer }>('SELECT post FROM seen_posts WHERE user_id = ? LIMIT ?', [
        userId,
        limit,
      ]);
      return rows.map(({ post }) => keyFrom(post));
    },

    async putBoard(period, timeMs, record) {
      await (period === BoardPeriod.LIVE
        ? db.run(`INSERT INTO live_boards (id, time, record) VALUES (0, ?, ?) USING ${ttlOf('liveBoards')}`, [
            timeMs,
            record,
          ])
        : db.run('INSERT INTO board_snapshots (period, time, record) VALUES (?, ?, ?) IF NOT EXISTS', [
            period,
            timeMs,
            record,
          ]));
    },
    async board(period, timeMs) {
      const [row] = await (period === BoardPeriod.LIVE
        ? db.run<{ record: Buffer }>('SELECT record FROM live_boards WHERE id = 0 AND time = ?', [timeMs])
        : db.run<{ record: Buffer }>('SELECT record FROM board_snapshots WHERE period = ? AND time = ?', [
            period,
            timeMs,
          ]));
      return row?.record;
    },
    async latestLiveTime() {
      // The bound keeps expired rows out of the scan.
      const query = 'SELECT time FROM live_boards WHERE id = 0 AND time > ? LIMIT 1';
      return (await db.run<{ time: number }>(query, [Date.now() - KEPT_MS.liveBoards]))[0]?.time ?? 0;
    },

    async eraseUser(userId) {
      await Promise.all([
        db.run(`DELETE FROM engagements USING TIMESTAMP ? WHERE user_id = ? AND ${EITHER}`, [FINAL_STAMP, userId]),
        db.run('DELETE FROM seen_posts USING TIMESTAMP ? WHERE user_id = ?', [FINAL_STAMP, userId]),
      ]);
    },
  };
}
