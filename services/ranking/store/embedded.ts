import { EngagementKind } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { BoardPeriod } from '../../../gen/feedmesh/v1/ranking_pb.ts';
import { keyBytes, keyFrom } from '../../model/key.ts';
import { MINUTE_MS } from '../../model/time.ts';
import type { Background } from '../../platform/background.ts';
import { mapSection } from '../../platform/sections.ts';
import type { Sqlite } from '../../platform/sqlite.ts';
import { type EngagementRow, KEPT_MS, type RankingStore } from './ranking-store.ts';

const EXPIRY_INTERVAL_MS = 5000;
const ROWS_AN_EXPIRY = 10_000;
const ENGAGEMENT_KEY = ['user_id', 'post', 'kind', 'comment_id', 'stamp'];
const ENGAGEMENTS = `SELECT ${ENGAGEMENT_KEY}, is_on FROM engagements`;

type StoredEngagement = [userId: Buffer, post: Buffer, kind: number, commentId: Buffer, stamp: number, isOn: number];
type StoredCredit = [minute: number, who: Buffer, post: Buffer, kind: number, version: number, isOn: number];

const engagementsOf = (rows: StoredEngagement[]): EngagementRow[] =>
  rows.map(([userId, post, kind, commentId, stamp, isOn]) => ({
    userId: userId.toString(),
    post: keyFrom(post),
    kind,
    commentId: commentId.toString(),
    stamp,
    isOn: isOn === 1,
  }));

export function createEmbeddedRankingStore(db: Sqlite, background: Background): RankingStore {
  background.repeat('expiring ranking rows', EXPIRY_INTERVAL_MS, () => db.write(() => expireRows(db)));
  return {
    addEngagements: (rows) =>
      db.writeEach(
        'INSERT OR IGNORE INTO engagements VALUES (?, ?, ?, ?, ?, ?, ?)',
        rows.map(({ userId, post, kind, commentId, stamp, isOn }) => [
          ...[userId, keyBytes(post), kind, commentId, stamp, Number(isOn)],
          Date.now(),
        ]),
      ),
    engagementsWith: async (pairs) =>
      [...new Map(pairs.map((pair) => [pair.post + pair.userId, pair])).values()].flatMap(({ userId, post }) =>
        engagementsOf(db.rows(`${ENGAGEMENTS} WHERE user_id = ? AND post = ?`, userId, keyBytes(post))),
      ),
    async latestEngagements(userIds, limit, areViews) {
      const kinds = `kind ${areViews ? '=' : '!='} ${EngagementKind.COMPLETION}`;
      const query = `${ENGAGEMENTS} WHERE user_id = ? AND ${kinds} ORDER BY 2 DESC, 3, 4, 5 DESC LIMIT ?`;
      return userIds.flatMap((userId) => engagementsOf(db.rows(query, userId, limit)));
    },
    scanEngagements: (userId) => mapSection(db.scan('engagements', ENGAGEMENT_KEY, ['is_on'], userId), engagementsOf),

    putCredits: (credits) =>
      db.writeEach(
        `INSERT INTO heat_credits VALUES (?1, ?2, ?3, ?4, ?5, ?6)
         ON CONFLICT DO UPDATE SET version = ?5, is_on = ?6 WHERE version < ?5`,
        credits.map(({ minute, who, post, kind, version, isOn }) => [
          minute,
          who,
          keyBytes(post),
          kind,
          version,
          Number(isOn),
        ]),
      ),
    scanCredits: (minute) =>
      mapSection(
        db.scan<StoredCredit>('heat_credits', ['minute', 'who'], ['post', 'kind', 'version', 'is_on'], minute),
        (rows) =>
          rows.map(([, who, post, kind, version, isOn]) => ({
            minute,
            who,
            post: keyFrom(post),
            kind,
            version,
            isOn: isOn === 1,
          })),
      ),

    addSeen: (userId, posts) =>
      db.writeEach(
        'INSERT OR REPLACE INTO seen_posts VALUES (?, ?, ?)',
        posts.map((post) => [userId, keyBytes(post), Date.now()]),
      ),
    seen: async (userId, limit) =>
      db
        .rows<[Buffer]>('SELECT post FROM seen_posts WHERE user_id = ? ORDER BY 1 DESC LIMIT ?', userId, limit)
        .map(([post]) => keyFrom(post)),

    putBoard: (period, timeMs, record) =>
      db.writeEach('INSERT OR IGNORE INTO boards VALUES (?, ?, ?)', [[period, timeMs, record]]),
    board: async (period, timeMs) =>
      db.rows<[Buffer]>('SELECT record FROM boards WHERE period = ? AND time = ?', period, timeMs)[0]?.[0],
    latestLiveTime: async () =>
      db.rows<[number | null]>('SELECT max(time) FROM boards WHERE period = ?', BoardPeriod.LIVE)[0]?.[0] ?? 0,

    eraseUser: (userId) =>
      db.write(() => {
        for (const table of ['engagements', 'seen_posts']) db.run(`DELETE FROM ${table} WHERE user_id = ?`, userId);
      }),
  };
}

/** SQLite has no TTL. */
function expireRows(db: Sqlite): void {
  const now = Date.now();
  const expire = (table: string, where: string, limit: number): void =>
    db.run(
      `DELETE FROM ${table} WHERE rowid IN (SELECT rowid FROM ${table} WHERE ${where} < ? LIMIT ${ROWS_AN_EXPIRY})`,
      limit,
    );
  expire('engagements', 'stored_at', now - KEPT_MS.engagements);
  expire('heat_credits', 'minute', (now - KEPT_MS.credits) / MINUTE_MS);
  expire('seen_posts', 'stored_at', now - KEPT_MS.seen);
  expire('boards', `period = ${BoardPeriod.LIVE} AND time`, now - KEPT_MS.liveBoards);
}
