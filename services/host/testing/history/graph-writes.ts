import { expect } from 'vitest';
import { AccountStatus } from '../../../../gen/feedmesh/v1/graph_pb.ts';
import type { History } from './history.ts';

const FOLLOW_READS = ['home', 'home', 'userTimeline', 'followers', 'relationships'];
const ACCOUNT_READS = [...FOLLOW_READS, 'batchGetPosts', 'following', 'likedPosts', 'comments', 'likers'];
const LIST_READS = ['listTimeline', 'listTimeline', 'members'];

/** Writes to follows, blocks, mutes, accounts and lists. See `Write` for what each returns. */
export function graphWrites(history: History) {
  const { model, graph, dice, users } = history;
  const { graph: client, admin } = history.writer;

  /** A write that removes a pair, which nothing refuses. `call` gets the pair's ends. */
  const removal =
    (pairs, reads, call, apply = (from, to) => pairs.remove(from, to)) =>
    (scene) => {
      const [user, other] = history.existing(pairs, [scene.user, scene.other]);
      return {
        seen: { user, other },
        reads,
        async run() {
          await call(user, other);
          apply(user, other);
        },
      };
    };
  const endFollow = (from, to) => graph.endFollow(from, to);

  /** Blocks and mutes. */
  const marking =
    (call, reads, apply) =>
    ({ user, other }) => ({
      seen: dice.chance(0.7) || graph.erased.has(other) ? history.facing(user, other) : history.facing(other, user),
      reads: [...ACCOUNT_READS, ...reads],
      async run() {
        const answer = await history.answer(() => call({ userId: user, targetId: other }), graph.refusalsToAdd(user));
        if (answer && !graph.erased.has(other)) apply(user, other);
      },
    });

  /** A write to the whole of an account, which someone else then looks at. */
  const accountWrite = (userId: string, run) => ({
    seen: history.facing(
      dice.prefer(
        users.filter((id) => id !== userId),
        (id) => graph.follows.has(id, userId),
      ),
      userId,
    ),
    reads: [...ACCOUNT_READS, 'account'],
    run,
  });

  const setStatus = (userId: string, status) =>
    accountWrite(userId, async () => {
      await admin.setAccountStatus({ userId, status });
      graph.suspended[status === AccountStatus.SUSPENDED ? 'add' : 'delete'](userId);
    });

  const setPrivate = (userId: string, isPrivate: boolean) =>
    accountWrite(userId, async () => {
      const updated = await history.answer(
        () => client.updateAccount({ userId, isPrivate }),
        graph.refusalsToAdd(userId),
      );
      if (updated) graph.privateAccounts[isPrivate ? 'add' : 'delete'](userId);
    });

  const follow = ({ user, other }) => ({
    reads: FOLLOW_READS,
    async run() {
      const answer = await history.answer(() => client.follow({ userId: user, targetId: other }), {
        ...graph.refusalsToAdd(user),
        ACCOUNT_NOT_FOUND: !graph.isActive(other),
        BLOCKED: graph.eitherBlocks(user, other),
      });
      if (!answer) return;
      expect(answer.requested).toBe(graph.privateAccounts.has(other) && !graph.follows.has(user, other));
      if (answer.requested) graph.requests.add(user, other);
      else graph.startFollow(user, other);
    },
  });

  return {
    follow,
    request({ user, other }) {
      const isClosed = (id) => id !== user && graph.privateAccounts.has(id) && !graph.follows.has(user, id);
      const target = dice.pick(users.filter(isClosed)) ?? other;
      return {
        ...follow({ user, other: target }),
        seen: { user: graph.erased.has(target) ? user : target },
        reads: ['requests', 'relationships'],
      };
    },
    unfollow: removal(
      graph.follows,
      FOLLOW_READS,
      (userId, targetId) => client.unfollow({ userId, targetId }),
      endFollow,
    ),
    withdraw: removal(
      graph.requests,
      ['relationships'],
      (userId, targetId) => client.unfollow({ userId, targetId }),
      endFollow,
    ),
    removeFollower: removal(
      graph.follows,
      FOLLOW_READS,
      (followerId, userId) => client.removeFollower({ userId, followerId }),
      endFollow,
    ),
    reject: removal(graph.requests, FOLLOW_READS, (followerId, userId) => {
      history.meet('request rejected', graph.requests.has(followerId, userId));
      return client.rejectFollowRequest({ userId, followerId });
    }),
    approve(scene) {
      const [followerId, userId] = history.existing(graph.requests, [scene.user, scene.other]);
      return {
        seen: { user: followerId, other: userId },
        reads: FOLLOW_READS,
        async run() {
          const isWaiting = graph.requests.has(followerId, userId);
          const approved = await history.answer(() => client.approveFollowRequest({ userId, followerId }), {
            ...graph.refusalsToAdd(userId),
            ACCOUNT_NOT_FOUND: !graph.isActive(followerId),
            FOLLOW_REQUEST_NOT_FOUND: !isWaiting && !graph.follows.has(followerId, userId),
          });
          if (!approved) return;
          history.meet('request approved', isWaiting);
          // The follow dates from the request.
          graph.startFollow(followerId, userId, graph.requests.get(followerId, userId)?.at);
        },
      };
    },
    block: marking(client.block, ['blocked'], (user, other) => {
      history.meet('follow ended by a block', graph.follows.has(user, other) || graph.follows.has(other, user));
      graph.blocks.add(user, other);
      graph.endFollow(user, other);
      graph.endFollow(other, user);
    }),
    mute: marking(client.mute, ['muted'], (user, other) => graph.mutes.add(user, other)),
    unblock: removal(graph.blocks, [...ACCOUNT_READS, 'blocked'], (userId, targetId) =>
      client.unblock({ userId, targetId }),
    ),
    unmute: removal(graph.mutes, [...ACCOUNT_READS, 'muted'], (userId, targetId) =>
      client.unmute({ userId, targetId }),
    ),
    goPrivate: ({ user }) => setPrivate(user, true),
    goPublic: () =>
      setPrivate(
        dice.prefer(users, (id) => graph.privateAccounts.has(id)),
        false,
      ),
    suspend: ({ user }) => setStatus(user, AccountStatus.SUSPENDED),
    restore: () =>
      setStatus(
        dice.prefer(users, (id) => graph.suspended.has(id)),
        AccountStatus.ACTIVE,
      ),
    erase: ({ user }) =>
      accountWrite(user, async () => {
        await admin.eraseUser({ userId: user });
        model.erase(user);
        users[users.indexOf(user)] = history.fresh('user');
      }),
    setList: ({ user, listId }) => ({
      reads: ['lists', 'members'],
      async run() {
        const name = history.fresh('name');
        if (!(await history.answer(() => client.setList({ userId: user, listId, name }), graph.refusalsToAdd(user))))
          return;
        const list = Object.assign(graph.list(user, listId) ?? { ownerId: user, id: listId }, { name });
        graph.lists = [...graph.lists.filter((other) => other !== list), list];
      },
    }),
    deleteList: ({ user, listId }) => ({
      reads: [...LIST_READS, 'lists'],
      async run() {
        await client.deleteList({ userId: user, listId });
        graph.lists = graph.lists.filter((list) => list !== graph.list(user, listId));
      },
    }),
    addMember: ({ user, other, listId }) => ({
      reads: LIST_READS,
      async run() {
        const list = graph.list(user, listId);
        const added = await history.answer(() => client.addListMember({ userId: user, listId, memberId: other }), {
          ...graph.refusalsToAdd(user),
          LIST_NOT_FOUND: !list,
        });
        if (added && !graph.erased.has(other)) graph.members.add(list, other);
      },
    }),
    removeMember: ({ user, other, listId }) => ({
      reads: LIST_READS,
      async run() {
        const list = graph.list(user, listId);
        const memberId = dice.pick(graph.members.targetsOf(list)) ?? other;
        await client.removeListMember({ userId: user, listId, memberId });
        graph.members.remove(list, memberId);
      },
    }),
  };
}
