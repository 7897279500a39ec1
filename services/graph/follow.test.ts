// Test projects: embedded, cluster
import { describe, expect, test } from 'vitest';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import { idsOf, walkPages } from '../host/testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../host/testing/deployment.ts';
import { hold } from '../host/testing/hold.ts';
import { refusalOf } from '../host/testing/refusal.ts';
import { useWorld } from '../host/testing/world.ts';

const MAX_FOLLOWS = 3;

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_MAX_FOLLOWS: String(MAX_FOLLOWS), FEEDMESH_SEGMENT_SIZE: '2' });
  const counts = (userId) => world.api.graph.getFollowCounts({ userId });
  const listed = async (call, userId) =>
    (await walkPages((pageToken) => world.api.graph[call]({ userId, pageToken }))).flatMap(({ users }) => users);
  const suspend = (userId) => world.api.admin.setAccountStatus({ userId, status: AccountStatus.SUSPENDED });

  test('follow and unfollow set a state: a repeat changes neither time nor count', async () => {
    const { user, target } = freshIds();
    await world.api.unfollow(user, target);
    await world.api.follow(user, target);
    const followers = await listed('listFollowers', target);
    await world.api.follow(user, target);
    await world.settle();
    expect(await listed('listFollowers', target)).toEqual(followers);
    expect(await counts(target)).toMatchObject({ followers: 1, following: 0 });
    expect(await counts(user)).toMatchObject({ followers: 0, following: 1 });

    await world.api.unfollow(user, target);
    await world.api.unfollow(user, target);
    expect(await counts(user)).toMatchObject({ following: 0 });
    await world.settle();
    expect(await counts(target)).toMatchObject({ followers: 0 });
  });

  test('nobody follows themselves', async () => {
    const { user } = freshIds();
    expect(await refusalOf(world.api.follow(user, user))).toMatchObject({ reason: 'SELF_FOLLOW' });
    expect(await counts(user)).toMatchObject({ followers: 0, following: 0 });
  });

  test('at the cap a new follow is refused, a repeat is not, and an unfollow makes room', async () => {
    const { user, a, b, c, d } = freshIds();
    for (const target of [a, b, c]) await world.api.follow(user, target);
    expect(await refusalOf(world.api.follow(user, d))).toMatchObject({
      code: 'FailedPrecondition',
      reason: 'FOLLOW_LIMIT',
      message: expect.stringContaining(`at most ${MAX_FOLLOWS}`),
    });
    expect(await listed('listFollowers', d)).toEqual([]);
    await world.api.follow(user, a);
    await world.api.unfollow(user, b);
    await world.api.follow(user, d);
    expect((await listed('listFollowing', user)).map(({ userId }) => userId)).toEqual([d, c, a]);
  });

  test('after concurrent toggles on two replicas, both directions and the count agree exactly', async () => {
    const { target } = freshIds();
    const users = Array.from({ length: 12 }, () => freshIds().user);
    const apis = [world.api, world.replica()];
    for (let round = 0; round < 3; round++) {
      await Promise.all(
        users.map(async (user, index) => {
          const toggles = [0, 1, 2, 3].map((n) =>
            apis[n >> 1][(n + index + round) % 2 ? 'follow' : 'unfollow'](user, target),
          );
          await Promise.all(toggles);
          if (index < 8) await apis[index % 2][index < 4 ? 'follow' : 'unfollow'](user, target);
        }),
      );
      await world.settle();
      const following = [];
      for (const user of users) if ((await counts(user)).following === 1) following.push(user);
      expect(following.filter((user) => users.indexOf(user) < 8)).toEqual(users.slice(0, 4));
      expect((await listed('listFollowers', target)).map(({ userId }) => userId).sort()).toEqual(following.sort());
      expect(await counts(target)).toMatchObject({ followers: following.length });
    }
  });

  describe('a private account', () => {
    const idsIn = async (call, userId) =>
      (await world.api.graph[call]({ userId, viewerId: userId })).users.map((user) => user.userId);
    const answer = (call, userId, followerId) => world.api.graph[call]({ userId, followerId });
    const setPrivate = async (userId, isPrivate) =>
      (await world.api.graph.updateAccount({ userId, isPrivate })).account;
    /** Who waits and who follows, once the count agrees. */
    async function audienceOf(userId) {
      await world.settle();
      const followers = await idsIn('listFollowers', userId);
      expect(await counts(userId)).toMatchObject({ followers: followers.length });
      return { waiting: await idsIn('listFollowRequests', userId), followers };
    }
    async function createRequest() {
      const { owner, asker } = freshIds();
      await setPrivate(owner, true);
      expect(await world.api.follow(asker, owner)).toMatchObject({ requested: true });
      return { owner, asker };
    }

    test('shows a requester nothing until approved, and nothing again once removed', async () => {
      const { owner, asker } = await createRequest();
      const postId = await world.api.post(owner);
      const replica = world.replica();
      const seen = async () => [
        await replica.walk(asker),
        idsOf(await replica.publish.batchGetPosts({ viewerId: asker, postIds: [postId] })),
      ];
      expect(await world.api.follow(asker, owner)).toMatchObject({ requested: true });
      expect(await audienceOf(owner)).toEqual({ waiting: [asker], followers: [] });
      expect(await counts(asker)).toMatchObject({ following: 0 });
      expect(await seen()).toEqual([[], []]);

      await answer('approveFollowRequest', owner, asker);
      expect(await seen()).toEqual([[postId], [postId]]);
      await answer('approveFollowRequest', owner, asker);
      await answer('rejectFollowRequest', owner, asker);
      expect(await world.api.follow(asker, owner)).toMatchObject({ requested: false });
      expect(await audienceOf(owner)).toEqual({ waiting: [], followers: [asker] });

      await answer('removeFollower', owner, asker);
      expect(await seen()).toEqual([[], []]);
      await answer('removeFollower', owner, asker);
      expect(await audienceOf(owner)).toEqual({ waiting: [], followers: [] });
    });

    test.each([
      ['rejected', (owner, asker) => answer('rejectFollowRequest', owner, asker)],
      ['withdrawn', (owner, asker) => world.api.unfollow(asker, owner)],
    ])('cannot approve a request that was %s, until it is made again', async (_, end) => {
      const { owner, asker } = await createRequest();
      await end(owner, asker);
      await end(owner, asker);
      for (const followerId of [asker, 'never-asked']) {
        expect(await refusalOf(answer('approveFollowRequest', owner, followerId))).toMatchObject({
          code: 'NotFound',
          reason: 'FOLLOW_REQUEST_NOT_FOUND',
          field: 'follower_id',
        });
      }
      expect(await audienceOf(owner)).toEqual({ waiting: [], followers: [] });
      await world.api.follow(asker, owner);
      await answer('approveFollowRequest', owner, asker);
      expect(await audienceOf(owner)).toEqual({ waiting: [], followers: [asker] });
    });

    test('an approval loses to a withdrawal that it has not seen', async () => {
      const { owner, asker } = await createRequest();
      await world.settle();
      const row = hold(world.stores.graph.follows, 'addIncoming');
      const approving = answer('approveFollowRequest', owner, asker);
      await row.reached;
      await world.api.unfollow(asker, owner);
      row.release();
      await approving;
      expect(await audienceOf(owner)).toEqual({ waiting: [], followers: [] });
      expect(await counts(asker)).toMatchObject({ following: 0 });
    });

    test('keeps its followers when it closes, and its requests when it opens', async () => {
      const { owner, early, late } = freshIds();
      const account = { userId: owner, isPrivate: false, status: AccountStatus.ACTIVE };
      expect(await world.api.graph.getAccount({ userId: owner })).toMatchObject({ account });
      await world.api.follow(early, owner);
      for (const isPrivate of [true, undefined])
        expect(await setPrivate(owner, isPrivate)).toMatchObject({ isPrivate: true });
      await world.api.follow(late, owner);
      expect(await setPrivate(owner, false)).toMatchObject(account);
      expect(await audienceOf(owner)).toEqual({ waiting: [late], followers: [early] });
      expect(await world.api.follow(late, owner)).toMatchObject({ requested: false });
      expect(await audienceOf(owner)).toEqual({ waiting: [], followers: [late, early] });
    });

    test('a request counts towards the cap, and can be repeated and approved there', async () => {
      const { owner, asker } = await createRequest();
      for (const target of ['a', 'b']) await world.api.follow(asker, target);
      expect(await refusalOf(world.api.follow(asker, 'c'))).toMatchObject({ reason: 'FOLLOW_LIMIT' });
      await world.api.follow(asker, owner);
      await answer('approveFollowRequest', owner, asker);
      expect(await counts(asker)).toMatchObject({ following: MAX_FOLLOWS });
    });
  });

  test.each([
    ['suspended', 'ACCOUNT_SUSPENDED', suspend],
    ['erased', 'ACCOUNT_ERASED', (userId) => world.api.admin.eraseUser({ userId })],
  ])('an account that is %s adds nothing and cannot be followed, but may remove', async (_, reason, sanction) => {
    const { graph } = world.api;
    const { userId, targetId, other } = freshIds();
    await world.api.follow(userId, targetId);
    await sanction(userId);
    const request = { userId, targetId: other, followerId: other, listId: 'list', isPrivate: true };
    for (const call of ['follow', 'block', 'mute', 'setList', 'updateAccount', 'approveFollowRequest']) {
      expect(await refusalOf(graph[call](request)), call).toMatchObject({ reason, field: 'user_id' });
    }
    expect(await refusalOf(world.api.follow(other, userId))).toMatchObject({
      code: 'NotFound',
      reason: 'ACCOUNT_NOT_FOUND',
      field: 'target_id',
    });
    for (const call of ['unfollow', 'unblock', 'unmute']) await graph[call]({ userId, targetId });
    await world.settle();
    expect(await counts(targetId)).toMatchObject({ followers: 0 });
  });

  test('suspension can be lifted, and erasure cannot', async () => {
    const { admin, graph } = world.api;
    const { userId } = freshIds();
    const statusNow = async () => (await graph.getAccount({ userId })).account.status;
    for (const status of [AccountStatus.SUSPENDED, AccountStatus.ACTIVE]) {
      await admin.setAccountStatus({ userId, status });
      expect(await statusNow()).toBe(status);
    }
    for (const status of [AccountStatus.UNSPECIFIED, AccountStatus.ERASED, 9]) {
      expect(await refusalOf(admin.setAccountStatus({ userId, status }))).toMatchObject({
        reason: 'INVALID_FIELD',
        field: 'status',
      });
    }
    await admin.eraseUser({ userId });
    await world.settle();
    expect(await refusalOf(admin.setAccountStatus({ userId, status: AccountStatus.ACTIVE }))).toMatchObject({
      code: 'FailedPrecondition',
      reason: 'ACCOUNT_ERASED',
    });
    expect(await statusNow()).toBe(AccountStatus.ERASED);
  });
});
