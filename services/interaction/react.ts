import type { EdgeChange } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { findPostToAddTo, findPostToRemoveFrom } from '../hydration/load-posts.ts';
import { checkId } from '../model/fields.ts';
import { getReaction } from '../model/reaction-kinds.ts';
import { createBatcher } from '../platform/batcher.ts';
import { changeAbove, changeOf } from '../platform/edges/changes.ts';
import { type Edge, type Pair, REMOVED } from '../platform/edges/edge-store.ts';
import { isLive, pairName, readCurrent } from '../platform/edges/versions.ts';
import type { Parts } from './parts.ts';
import { asLiveRepost, kindOf, reactionPair, type UserKind } from './reaction-edges.ts';
import type { RepostWork } from './reposts.ts';

const GROUP_COMMIT = { maxSize: 250, concurrency: 4, patienceMs: 50, isolatesFailures: true };

interface Wish {
  pair: Pair;
  isOn: boolean;
}

interface Call {
  userId: string;
  postId: string;
  kinds: UserKind[];
  isOn: boolean;
}

/** Sets users' reactions. Calls that arrive together share their reads, their writes and a journal entry. */
export class Reactor {
  private readonly commit: (call: Call) => Promise<PromiseSettledResult<unknown>>;

  /** `minIntervalMs` is the time between two batches that are not full. */
  constructor(
    private readonly parts: Parts,
    minIntervalMs: number,
  ) {
    this.commit = createBatcher((calls) => this.run(calls), { ...GROUP_COMMIT, restMs: minIntervalMs });
  }

  async set({ userId, postId }: Pick<Call, 'userId' | 'postId'>, kinds: UserKind[], isOn: boolean): Promise<void> {
    checkId('user_id', userId);
    checkId('post_id', postId);
    const result = await this.commit({ userId, postId, kinds, isOn });
    if (result.status === 'rejected') throw result.reason;
  }

  /** A call that is refused does not stop the others. */
  private async run(calls: Call[]): Promise<PromiseSettledResult<Wish[]>[]> {
    const loaders = await this.parts.hydrator.sync();
    const results = await Promise.allSettled(
      calls.map(async (call) => {
        const post = call.isOn
          ? (await findPostToAddTo(loaders, call.userId, call.postId)).key
          : await findPostToRemoveFrom(loaders, call.userId, call.postId);
        return post ? call.kinds.map((kind) => ({ pair: reactionPair(call.userId, post, kind), isOn: call.isOn })) : [];
      }),
    );
    await this.write(results.flatMap((result) => (result.status === 'fulfilled' ? result.value : [])));
    return results;
  }

  /** Checks no permission, and does not wait for a batch. */
  async write(wishes: Wish[]): Promise<RepostWork | undefined> {
    // Calls in one batch are concurrent, so the last for a pair may as well have followed the others at once.
    const last = [...new Map(wishes.map((wish) => [pairName(wish.pair), wish])).values()];
    const pairs = last.map(({ pair }) => pair);
    const { store, writer } = this.parts;
    const [found, lastSegments] = await Promise.all([
      readCurrent(store.reactions, pairs),
      store.reactions.lastSegments([...new Set(last.filter(({ isOn }) => isOn).map(({ pair }) => pair.targetId))]),
    ]);
    return writer.write(
      last.flatMap((wish, index) => changeFor(wish, found[index]) ?? []),
      { lastSegments, defersReposts: true },
    );
  }
}

function changeFor({ pair, isOn }: Wish, found: Edge | undefined): EdgeChange | undefined {
  const kind = kindOf(pair);
  if (isOn && found && isLive(found)) {
    // A retry repeats every step. For a view, which no read reflects at once, the first attempt's journal entry will do.
    return getReaction(kind).isView ? undefined : changeOf(pair, found, found);
  }
  const change = changeAbove(pair, isOn ? 0 : REMOVED, found);
  if (kind === 'repost') change.stamp = asLiveRepost(change.stamp);
  return change;
}
