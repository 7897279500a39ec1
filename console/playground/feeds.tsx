import { timestampMs } from '@bufbuild/protobuf/wkt';
import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Feedmesh } from '../../client/index.ts';
import type { Item } from '../../gen/feedmesh/v1/post_pb.ts';
import { FeedSource } from '../../gen/feedmesh/v1/timeline_pb.ts';
import { useApi } from '../api.ts';
import { usePages } from '../hooks/use-pages.ts';
import { useWatch } from '../hooks/use-watch.ts';
import { IconButton } from '../ui/icon.tsx';
import { ListEnd, Problem } from '../ui/states.tsx';
import { useActor, useReloadOnChange } from './actor.ts';
import { Composer } from './composer.tsx';
import { PostCard } from './post-card.tsx';

/** After so many live arrivals a feed starts again, or a busy one would grow without end. */
const MAX_ARRIVALS = 300;

interface FeedPage {
  items: Item[];
  nextPageToken: string;
  newerPageToken?: string;
  source?: FeedSource;
  degraded?: boolean;
}

interface FeedKind {
  load(api: Feedmesh, userId: string, pageToken: string): Promise<FeedPage>;
  empty: string;
}

const FEEDS = {
  Home: {
    load: ({ timeline }, userId, pageToken) => timeline.getHomeTimeline({ userId, pageToken }),
    empty: 'Nothing here yet. Write a post, or follow someone.',
  },
  Ranked: {
    load: ({ timeline }, userId, pageToken) => timeline.getRankedFeed({ userId, pageToken, includeScores: true }),
    empty: 'Nothing to rank yet. Follow someone who has posted lately.',
  },
  Hot: {
    load: ({ ranking }, viewerId, pageToken) => ranking.getHotBoard({ viewerId, pageToken, includeScores: true }),
    empty: 'No post is hot. Likes, comments and reposts count within about a minute.',
  },
} satisfies Record<string, FeedKind>;
type FeedName = keyof typeof FEEDS;

const FALLBACKS: Partial<Record<FeedSource, string>> = {
  [FeedSource.RECOMMENDED]: 'This home feed is empty, so the ranked feed stands in.',
  [FeedSource.TRENDING]: 'This home feed is empty, so the hot board stands in.',
};

const keyOf = ({ post, repostedBy }: Item): string => JSON.stringify([post?.id, repostedBy]);

function placeOf({ post, repostTime }: Item): number {
  const time = repostTime ?? post?.createTime;
  return time ? timestampMs(time) : 0;
}

export function Feeds(): VNode {
  const [name, setName] = useState<FeedName>('Home');
  const [refreshes, setRefreshes] = useState(0);
  return (
    <>
      <Composer onPosted={() => setName('Home')} />
      <section class="card" aria-label={`${name} feed`}>
        <header class="tabs">
          {(Object.keys(FEEDS) as FeedName[]).map((each) => (
            <button key={each} type="button" aria-pressed={each === name} onClick={() => setName(each)}>
              {each}
            </button>
          ))}
          <IconButton icon="refresh" label="Refresh" onClick={() => setRefreshes(refreshes + 1)} />
        </header>
        <Feed key={name + refreshes} name={name} />
      </section>
    </>
  );
}

function Feed({ name }: { name: FeedName }): VNode {
  const api = useApi();
  const { userId } = useActor();
  const kind: FeedKind = FEEDS[name];
  const pages = usePages(
    (token) => kind.load(api, userId, token),
    (page) => page.items,
    keyOf,
  );
  useReloadOnChange(pages.reload);
  const fallback = FALLBACKS[pages.first?.source ?? FeedSource.FOLLOWING];
  const arrivals = useMemo(() => new Set<string>(), [pages.first]);

  const watch = useWatch(
    name === 'Home' ? pages.first : undefined,
    (first) => first.newerPageToken ?? '',
    (resumeToken, options) => api.timeline.watchHomeTimeline({ userId, resumeToken }, options),
    ({ items }) => {
      if (items.length === 0) return;
      for (const item of items) arrivals.add(keyOf(item));
      if (!fallback && arrivals.size <= MAX_ARRIVALS) {
        // A backlog comes newest first, so arriving later does not mean standing higher.
        pages.change((rows) => [...items, ...rows].sort((a, b) => placeOf(b) - placeOf(a)));
      } else if (!pages.isLoading || pages.nextToken) pages.reload();
    },
  );

  return (
    <>
      {name === 'Home' && pages.first && !watch.error && (
        <span class={watch.isLive ? 'pill good live' : 'pill live'}>{watch.isLive ? 'Live' : 'Connecting'}</span>
      )}
      <Problem text={watch.error && `Live updates stopped. ${watch.error}`} onRetry={pages.reload} />
      {fallback && <p class="note">{fallback}</p>}
      {pages.first?.degraded && <p class="note">The server marked this page as degraded, so it may be incomplete.</p>}
      <p class="unseen-text" role="status">
        {arrivals.size > 0 && `New posts: ${arrivals.size}`}
      </p>
      <ol class="posts">
        {pages.rows.map((item) => (
          <li key={keyOf(item)} class={arrivals.has(keyOf(item)) ? 'arrived' : undefined}>
            <PostCard
              item={item}
              onChange={(edit) =>
                pages.change((rows) =>
                  rows.flatMap((row) => (row.post?.id === item.post?.id ? (edit(row) ?? []) : row)),
                )
              }
            />
          </li>
        ))}
      </ol>
      <ListEnd pages={pages} empty={kind.empty} end="That is the whole feed." />
    </>
  );
}
