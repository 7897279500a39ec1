import type { Registry } from 'prom-client';
import { FindingKind } from '../../../gen/feedmesh/v1/operations_pb.ts';
import type { Hydrator } from '../../hydration/hydrator.ts';
import { loadViewer, type ReadContext } from '../../hydration/hydrator.ts';
import { type Feed, readPage } from '../../hydration/read-page.ts';
import { mergeOutboxes, type PublishClient } from '../../hydration/service-clients.ts';
import { followingKeyOf } from '../../model/cache-names.ts';
import { encodeChange } from '../../model/events.ts';
import { parseFeedQuery } from '../../model/feed-query.ts';
import { higherKey, type Key, MAX_KEY, MIN_KEY } from '../../model/key.ts';
import { DAY_MS } from '../../model/time.ts';
import { type Difference, runCheck } from '../../model/verify.ts';
import type { Background } from '../../platform/background.ts';
import type { CacheStore } from '../../platform/cache/cache-store.ts';
import type { ChangeLog } from '../../platform/change-log/change-log.ts';
import { isCallersFault } from '../../platform/errors.ts';
import type { Lane } from '../../platform/limits/lane.ts';
import { expose } from '../../platform/telemetry/metrics.ts';
import type { TokenCipher } from '../../platform/token-cipher/token-cipher.ts';
import type { HomeFeeds } from '../home-feeds.ts';
import type { Inboxes } from '../store/inboxes.ts';
import { EXPIRY_MS, type TimelineStore } from '../store/timeline-store.ts';
import type { Rollout } from './rollout.ts';

/** Long enough for a write that is stored to be announced. */
const SETTLE_MS = 300;
const MAX_SHADOW_READS = 4;
/** How far past the inbox a check on demand goes, into the persistent timeline. */
const BEYOND_INBOX = 100;

interface CheckerOptions {
  feeds: HomeFeeds;
  rollout: Rollout;
  hydrator: Hydrator;
  inboxes: Inboxes;
  store: TimelineStore;
  publish: PublishClient;
  lane: Lane;
  cache: CacheStore;
  log: ChangeLog;
  tokenCipher: TokenCipher;
  background: Background;
  metrics: Registry;
  settings: { shadowEvery: number; pageSize: number; inboxCap: number; inboxDays: number };
}

/** By the key of its entry, each post's id. It is whole down to `floor`. */
interface Top {
  posts: Map<Key, string>;
  floor: Key;
}

/** Compares feeds as inboxes give them with what outboxes alone give. */
export class FeedChecker {
  private readonly comparisons = { match: 0, mismatch: 0 };
  private shadowReads = 0;

  constructor(private readonly options: CheckerOptions) {
    const help = 'Feeds that shadow reads and Verify compared with their outboxes.';
    expose(options.metrics, { name: 'feedmesh_feed_comparisons_total', help, type: 'counter' }, () =>
      Object.entries(this.comparisons).map(([outcome, count]) => [{ outcome }, count]),
    );
  }

  /** Now and then checks this reader's first page, whichever way they are served. */
  sample(userId: string): void {
    const { background, settings } = this.options;
    if (settings.shadowEvery === 0 || Math.random() * settings.shadowEvery >= 1) return;
    if (this.shadowReads >= MAX_SHADOW_READS) return;
    background.run('a shadow read', async () => {
      this.shadowReads++;
      const [first] = await this.check(userId, settings.pageSize, false).finally(() => this.shadowReads--);
      if (first) throw new Error(`the feed of ${JSON.stringify(userId)} differs from its outboxes`);
    });
  }

  /** Skips a reader whose inbox and blocks have expired: nothing can be wrong, and a check would build them again. */
  async verify(userId: string, repairs: boolean): ReturnType<typeof runCheck> {
    const { store, settings } = this.options;
    const [activeAt = 0] = await store.getActiveTimes([userId]);
    if (Date.now() - activeAt > settings.inboxDays * DAY_MS + EXPIRY_MS) return [];
    return this.check(userId, settings.inboxCap + BEYOND_INBOX, repairs);
  }

  private async check(userId: string, depth: number, repairs: boolean): ReturnType<typeof runCheck> {
    const { feeds, rollout, cache, log, background } = this.options;
    const check = {
      compare: () => this.compare(userId, depth),
      settle: () => background.pause(SETTLE_MS),
      async repair() {
        // The fault may be in the cached follows, which the rebuild would start from.
        await cache.delete([followingKeyOf(userId)]);
        await log.append(encodeChange({ case: 'followsOf', value: userId }));
        await feeds.rebuild(userId, 'outboxes');
      },
    };
    try {
      const [hadInbox = false] = await this.options.inboxes.exist([userId]);
      const findings = await runCheck(check, repairs);
      this.comparisons[findings.length === 0 ? 'match' : 'mismatch']++;
      rollout.noteComparison(findings.length === 0, hadInbox);
      return findings;
    } catch (error) {
      // An erased reader has no feed.
      if (isCallersFault(error)) return [];
      throw error;
    }
  }

  private async compare(userId: string, depth: number): Promise<Difference[]> {
    const { feeds, hydrator, publish, lane, tokenCipher } = this.options;
    const { feed, read } = await feeds.openInbox(userId);
    const served = await readTop(feed, read, depth, tokenCipher);
    const viewer = await loadViewer(hydrator.direct, userId);
    const outboxes: Feed = {
      authorSet: viewer,
      read: (range) => lane.run(() => mergeOutboxes(publish, viewer.getAuthorIds(), range)),
    };
    const truth = await readTop(
      outboxes,
      { loaders: hydrator.direct, viewer, viewerReactions: undefined },
      depth,
      tokenCipher,
    );

    const floor = higherKey(served.floor, truth.floor);
    const onlyIn = (one: Top, other: Top, detail: string): Difference[] =>
      [...one.posts]
        .filter(([key]) => key >= floor && !other.posts.has(key))
        .map(([, postId]) => ({ kind: FindingKind.FEED, userId, postId, detail }));
    return [...onlyIn(truth, served, 'missing from the feed'), ...onlyIn(served, truth, 'does not belong in the feed')];
  }
}

async function readTop(feed: Feed, read: ReadContext, depth: number, tokenCipher: TokenCipher): Promise<Top> {
  const limits = { pageSize: depth, maxPageSize: depth };
  const query = parseFeedQuery({ pageSize: 0, pageToken: '', idsOnly: true }, { limits, tokenCipher });
  const page = await readPage(feed, read, query);
  const posts = new Map(page.posts.map(({ post, repost }) => [repost?.key ?? post.sortKey, post.id]));
  return { posts, floor: page.nextToken === '' ? MIN_KEY : ([...posts.keys()].at(-1) ?? MAX_KEY) };
}
