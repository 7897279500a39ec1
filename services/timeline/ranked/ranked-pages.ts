import type { PageItem } from '../../hydration/page-builder.ts';
import { isVisibleOnBoard, pickPosts } from '../../hydration/page-builder.ts';
import type { ScoreInit } from '../../hydration/present.ts';
import { type Key, unpackKeys } from '../../model/key.ts';
import type { PageTokens } from '../../model/page-token.ts';
import { homeShareOf } from '../../model/ranking.ts';
import { maySee } from '../../model/visibility.ts';
import type { OpenFeed } from '../home-feeds.ts';
import { readHomeCandidates } from './home-candidates.ts';
import type { RankedQuery, Rankings } from './rankings.ts';

export interface RankedPage {
  posts: PageItem[];
  scores: ScoreInit[];
  nextToken: string;
  isOnBoard: boolean;
  isRanked: boolean;
  degraded: boolean;
}

export interface PageQuery extends RankedQuery {
  tokens: PageTokens;
  idsOnly: boolean;
  /** Where nothing is known about the reader, give the board as it is. */
  prefersBoard: boolean;
}

/** Makes pages from a ranking, or from the next best order. Whichever it is, this read's own filter has the last word. */
export class RankedPages {
  constructor(
    private readonly rankings: Rankings,
    private readonly maxCandidates: number,
  ) {}

  async read(open: OpenFeed, query: PageQuery): Promise<RankedPage> {
    const { cursor, size, tokens, idsOnly } = query;
    const { viewer } = open.read;
    const { shown: home, before } = await readHomeCandidates(open, cursor.before, homeShareOf(this.maxCandidates));
    const answer = cursor.isOnBoard ? undefined : await this.rankings.rank(query, viewer, home);
    const lastGood = answer || cursor.isOnBoard ? [] : this.rankings.lastGoodFor(query, viewer, home);
    const isPersonal = answer?.isPersonal ?? lastGood.length > 0;
    const isOnBoard = cursor.isOnBoard || (query.prefersBoard && cursor.isFirst && !isPersonal);
    const ranking = isOnBoard ? undefined : answer;

    const keys = ranking
      ? unpackKeys(ranking.keys)
      : this.withoutRanking(query, isOnBoard ? [] : [...lastGood, ...home.keys()]);
    const { posts, indexes, nextIndex } = await pickPosts(open.read, keys, { size, idsOnly }, (post) => {
      const isVisible = isOnBoard ? isVisibleOnBoard(viewer, post) : maySee(viewer, post.author, post);
      return isVisible ? { post, repost: home.get(post.key)?.repost } : undefined;
    });
    const shownKeys = posts.map(({ post }) => post.key);
    return {
      posts,
      scores: indexes.flatMap((index) => ranking?.scores[index] ?? []),
      nextToken:
        nextIndex !== undefined || ranking?.hasMore ? cursor.tokenAfter(tokens, shownKeys, { before, isOnBoard }) : '',
      isOnBoard,
      isRanked: ranking !== undefined,
      degraded: open.degraded || (!cursor.isOnBoard && (answer?.degraded ?? true)),
    };
  }

  private withoutRanking({ cursor }: PageQuery, first: Key[]): Key[] {
    return [...new Set([...first, ...this.rankings.trending])].filter((key) => cursor.accepts(key));
  }
}
