import type { Client } from '@connectrpc/connect';
import type { RecommenderService } from '../../../gen/feedmesh/v1/recommender_pb.ts';
import { loadPostsById } from '../../hydration/load-posts.ts';
import type { Loaders } from '../../hydration/loaders.ts';
import type { PostView } from '../../hydration/post-view.ts';
import { isId } from '../../model/fields.ts';
import type { Background } from '../../platform/background.ts';
import { Guard } from '../../platform/guard.ts';
import type { Candidate } from './candidates.ts';

const MAX_RECOMMENDED = 100;

export type RecommenderClient = Client<typeof RecommenderService>;

/** A team's own service. Nothing that it does or says is trusted. */
export class Recommender {
  private readonly guard: Guard;

  constructor(
    private readonly client: RecommenderClient,
    background: Background,
    private readonly budgetMs: number,
  ) {
    this.guard = new Guard('calling the recommender', background);
  }

  /** The posts that it names, best first and unfiltered, or undefined if they could not be had in time. */
  ask(
    loaders: Loaders,
    userId: string,
    profile: string,
    candidates: readonly Candidate[],
  ): Promise<(PostView | undefined)[] | undefined> {
    return this.guard.call(this.budgetMs, async () => {
      const { postIds } = await this.client.recommend({
        userId,
        profile,
        candidateIds: candidates.map(({ post }) => post.id),
        limit: MAX_RECOMMENDED,
      });
      const named = [...new Set(postIds.slice(0, MAX_RECOMMENDED))].filter(isId);
      const known = new Map(candidates.map(({ post }) => [post.id, post]));
      const others = await loadPostsById(
        loaders,
        named.filter((postId) => !known.has(postId)),
      );
      let next = 0;
      return named.map((postId) => known.get(postId) ?? others[next++]);
    });
  }
}
