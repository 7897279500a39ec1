import { setTimeout as sleep } from 'node:timers/promises';
import { runAll } from '../../bench/load/drive.ts';
import { AdminService } from '../../gen/feedmesh/v1/admin_pb.ts';
import { GraphService } from '../../gen/feedmesh/v1/graph_pb.ts';
import { InteractionService } from '../../gen/feedmesh/v1/interaction_pb.ts';
import { checkCounts, checkRows, type FinalState } from '../check/final-state.ts';
import { Fact, type History, type Post } from '../check/history.ts';
import type { Violation } from '../check/violation.ts';
import type { Caller } from './caller.ts';
import { Reads } from './reads.ts';

const CONCURRENCY = 8;
/** For each of a call's four attempts. */
const DELIVERY_DEADLINE_MS = 30_000;
/** Readers cache counts for a few seconds, so a wrong one is read again. */
const COUNT_ROUNDS = 30;
const ROUND_PAUSE_MS = 500;

export async function waitForDelivery(caller: Caller): Promise<void> {
  await caller.demand(AdminService.method.waitForDelivery, {}, DELIVERY_DEADLINE_MS);
}

/** Reads everything back, at rest. The walks go into the history, and are checked with the other reads. */
export async function audit(caller: Caller, history: History, users: string[]): Promise<Violation[]> {
  const reads = new Reads(caller, history);
  const state: FinalState = { rows: [], counts: [] };

  async function readRelations(userId: string): Promise<void> {
    const targetIds = users.filter((other) => other !== userId);
    const { relationships } = await caller.demand(GraphService.method.batchGetRelationships, { userId, targetIds });
    for (const { targetId, following, blocking } of relationships) {
      state.rows.push({ fact: Fact.follows(userId, targetId), found: Number(following) });
      state.rows.push({ fact: Fact.blocks(userId, targetId), found: Number(blocking) });
    }
  }

  async function readComments({ id: postId, comments: sent }: Post): Promise<void> {
    const { comments } = await caller.demand(InteractionService.method.listComments, { postId, pageSize: 100 });
    for (const text of sent) {
      state.rows.push({ fact: Fact.comment(postId, text), found: comments.filter((c) => c.text === text).length });
    }
  }

  async function readFeedAndCounts(userId: string): Promise<void> {
    const count = (name: string, facts: string[], found = 0): unknown => state.counts.push({ name, facts, found });
    const items = await reads.walk(userId, 100);
    if (!items) throw new Error(`the feed of ${userId} was degraded or unavailable after the fault`);
    for (const { post: shown, counts } of items) {
      const post = history.posts.get(shown?.id ?? '');
      if (post?.authorId !== userId) continue;
      const likes = users.map((user) => Fact.likes(user, post.id));
      const comments = post.comments.map((text) => Fact.comment(post.id, text));
      count(`likes of ${post.id}`, likes, counts?.likes);
      count(`comments on ${post.id}`, comments, counts?.comments);
    }
    const { followers, following } = await caller.demand(GraphService.method.getFollowCounts, { userId });
    const [incoming, outgoing] = [users.map((u) => Fact.follows(u, userId)), users.map((u) => Fact.follows(userId, u))];
    count(`followers of ${userId}`, incoming, followers);
    count(`follows of ${userId}`, outgoing, following);
  }

  await runAll(users, CONCURRENCY, readRelations);
  const now = { start: performance.now(), end: performance.now() };
  const commented = [...history.posts.values()].filter(
    ({ id, comments }) => comments.length > 0 && history.is(Fact.exists(id), true, now),
  );
  await runAll(commented, CONCURRENCY, readComments);
  for (let round = 1; ; round++) {
    state.counts = [];
    await runAll(users, CONCURRENCY, readFeedAndCounts);
    const wrongCounts = checkCounts(history, state);
    if (wrongCounts.length === 0 || round === COUNT_ROUNDS) return [...checkRows(history, state), ...wrongCounts];
    await sleep(ROUND_PAUSE_MS);
  }
}
