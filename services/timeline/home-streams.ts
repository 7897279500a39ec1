import { type WatchHomeTimelineRequest, WatchHomeTimelineResponseSchema } from '../../gen/feedmesh/v1/timeline_pb.ts';
import type { ViewerContext } from '../hydration/accounts.ts';
import { encodeTokenFields, presentItems } from '../hydration/present.ts';
import { readPage } from '../hydration/read-page.ts';
import type { FeedItem } from '../hydration/select-entries.ts';
import type { ChangeFollower, LoggedChange } from '../model/events.ts';
import { parseFeedQuery } from '../model/feed-query.ts';
import { checkId, invalidField } from '../model/fields.ts';
import { type Key, MAX_KEY, MIN_KEY } from '../model/key.ts';
import { invalidToken, type PagingOptions } from '../model/page-token.ts';
import { encodeWire } from '../model/wire.ts';
import type { Background } from '../platform/background.ts';
import { Watchers } from '../platform/change-log/watchers.ts';
import type { HomeFeeds } from './home-feeds.ts';

/** A token remembers 1,000 posts. A stream polls at every post, so it remembers more, or it would repeat without end. */
const MAX_SENT = 10_000;
const DEGRADED = encodeWire(WatchHomeTimelineResponseSchema, { degraded: true });

interface Interest {
  userId: string;
  /** As of the last poll. */
  reader: ViewerContext | undefined;
}

const entryKeyOf = ({ post, repost }: FeedItem): Key => (repost ?? post).key;

/** A stream is a poll that the change log sets off, so it is filtered like one, whether the author is pushed or pulled. */
export class HomeStreams {
  private readonly watchers: Watchers<Interest>;

  constructor(
    private readonly feeds: HomeFeeds,
    private readonly paging: PagingOptions,
    follower: ChangeFollower,
    background: Background,
  ) {
    this.watchers = new Watchers(follower, background);
    follower.listen({ apply: (change) => this.apply(change), reset() {} });
  }

  watch(request: WatchHomeTimelineRequest, signal: AbortSignal): AsyncIterable<Uint8Array> {
    const { userId, idsOnly, filter } = request;
    checkId('user_id', userId);
    if (filter?.startTime) throw invalidField('filter.start_time', 'cannot be used in a stream');
    const interest: Interest = { userId, reader: undefined };
    let pageToken = request.resumeToken;
    /** It stays behind while polls are degraded, so that what they lacked is found afterwards. */
    let resumeToken = pageToken;
    let isBehind = false;
    const sent = new Set<Key>();

    return this.watchers.watch(interest, signal, async () => {
      const isStart = pageToken === '';
      const query = parseFeedQuery(
        { pageSize: isStart ? 1 : 0, pageToken, idsOnly, filter },
        this.paging,
        'home',
        userId,
      );
      if (!isStart && !query.cursor.isPoll) throw invalidToken();
      const open = await this.feeds.open({ userId, limit: query.size });
      const page = await readPage(open.feed, open.read, query);
      const { read, degraded } = open;
      const news = isStart ? [] : page.posts.filter((shown) => !sent.has(entryKeyOf(shown)));
      const token = (degraded || isBehind) && !isStart ? resumeToken : page.newerToken;
      const rest = encodeTokenFields(token) + (degraded ? DEGRADED : '');
      const message = await presentItems(read, news, { idsOnly, rest, whenDegraded: DEGRADED });

      const goesBack = isBehind && !degraded;
      [resumeToken, pageToken, isBehind] = [token, goesBack ? token : page.newerToken, degraded];
      // Until now, a new followee's post would not have woken this stream.
      const hasNewFollows = interest.reader?.digest !== read.viewer.digest;
      // A later page of a poll lacks what was published since its first.
      const wasLaterPage = query.cursor.before !== MAX_KEY;
      const hasMore = goesBack || hasNewFollows || wasLaterPage || (!isStart && page.nextToken !== '');
      interest.reader = read.viewer;
      for (const shown of news) sent.add(entryKeyOf(shown));
      forget(sent, hasMore || isBehind ? MIN_KEY : query.cursor.floor);
      return { message, isNews: news.length > 0, hasMore };
    });
  }

  private apply(change: LoggedChange): void {
    if (this.watchers.isEmpty) return;
    if (change.case === 'posted') this.watchers.wake(({ reader }) => reader?.includes(change.value.authorId) ?? false);
    if (change.case === 'followsOf' || change.case === 'accountOf')
      this.watchers.wake(({ userId }) => userId === change.value);
  }
}

/** Drops the keys that were sent first, as far as no poll can give them again or they are too many. */
function forget(sent: Set<Key>, floor: Key): void {
  for (const key of sent) {
    if (key >= floor && sent.size <= MAX_SENT) return;
    sent.delete(key);
  }
}
