// Test projects: embedded, cluster
import { timestampFromDate } from '@bufbuild/protobuf/wkt';
import { describe, expect, test, vi } from 'vitest';
import { walkPages } from '../host/testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../host/testing/deployment.ts';
import { hold } from '../host/testing/hold.ts';
import { refusalOf } from '../host/testing/refusal.ts';
import { useWorld } from '../host/testing/world.ts';

const LIMIT = 5;
const range = (length) => Array.from({ length }, (_, index) => index);

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const limitNames = ['FOLLOWS', 'BLOCKS', 'LISTS', 'LIST_MEMBERS'];
  const world = useWorld(kind, Object.fromEntries(limitNames.map((name) => [`FEEDMESH_MAX_${name}`, String(LIMIT)])));
  const importFacts = (facts) => world.api.admin.import({ records: facts.map((fact) => ({ fact })) });

  describe('concurrent calls on two replicas fill a collection to its limit, and no further', () => {
    test.each([
      ['follow', 'targetId', 'listFollowing'],
      ['block', 'targetId', 'listBlocked'],
      ['mute', 'targetId', 'listMuted'],
      ['setList', 'listId', 'listLists'],
      ['addListMember', 'memberId', 'listListMembers'],
    ])('%s', async (method, field, listMethod) => {
      const { userId } = freshIds();
      const request = { userId, listId: 'list' };
      if (method === 'addListMember') await world.api.graph.setList(request);
      const replicas = [world.api, world.replica()];
      const results = await Promise.allSettled(
        range(4 * LIMIT).map((index) => replicas[index % 2].graph[method]({ ...request, [field]: `name ${index}` })),
      );
      const { fulfilled, rejected } = Object.groupBy(results, ({ status }) => status);
      expect(fulfilled).toHaveLength(LIMIT);
      for (const { reason } of rejected) expect(reason.rawMessage).toMatch(/limit is 5|at most 5/);
      const { users, lists } = await world.api.graph[listMethod](request);
      expect(users ?? lists).toHaveLength(LIMIT);
    });

    test('a follow that is still being written counts, and two calls for one target count once', async () => {
      const { userId, slow, last, refused } = freshIds();
      for (const index of range(LIMIT - 2)) await world.api.follow(userId, `target ${index}`);
      const write = hold(world.stores.graph.follows, 'addIncoming');
      const following = world.api.follow(userId, slow);
      await write.reached;
      await Promise.all([world.api.follow(userId, last), world.api.follow(userId, last)]);
      const refusals = await Promise.all(range(2).map(() => refusalOf(world.api.follow(userId, refused))));
      expect(refusals).toMatchObject([{ reason: 'FOLLOW_LIMIT' }, { reason: 'FOLLOW_LIMIT' }]);
      write.release();
      await following;
      expect(await world.api.graph.getFollowCounts({ userId })).toMatchObject({ following: LIMIT });
    });
  });

  test("Graph's calls read no blocks of the accounts that they name, but those that concern the caller", async () => {
    const { author, blocker, viewer, blocked } = freshIds();
    const blockedIds = [blocked, ...range(30).map(String)];
    await importFacts(blockedIds.map((targetId) => ({ case: 'block', value: { userId: blocker, targetId } })));
    await world.api.graph.updateProfile({ userId: blocker, name: 'Blocker' });
    await world.api.follow(blocker, author);
    await world.settle();
    const reads = ['upTo', 'ofKinds', 'ofKind', 'getMany'].map((method) => vi.spyOn(world.stores.graph.marks, method));

    const { graph } = world.api;
    for (const [viewerId, expectedIds] of [
      [viewer, [blocker]],
      [blocked, []],
    ]) {
      const { users } = await graph.listFollowers({ viewerId, userId: author });
      const { profiles } = await graph.batchGetProfiles({ viewerId, userIds: [blocker] });
      for (const entries of [users, profiles]) expect(entries.map(({ userId }) => userId)).toEqual(expectedIds);
    }
    await graph.batchGetRelationships({ userId: viewer, targetIds: [blocker] });
    await graph.follow({ userId: viewer, targetId: blocker });
    const marks = reads.flatMap(({ mock }) => mock.settledResults.flatMap(({ value }) => value ?? []));
    expect(marks.filter((mark) => /^\d+$/.test(mark?.name))).toEqual([]);
  });

  test('a bulk load adds no follow that is older than a block or an unblock by its target', async () => {
    const { author, unblocked, blocked, later, stranger } = freshIds();
    await world.api.graph.updateAccount({ userId: author, isPrivate: true });
    const postId = await world.api.post(author);
    for (const targetId of [unblocked, blocked, later]) await world.api.graph.block({ userId: author, targetId });
    for (const targetId of [unblocked, later]) await world.api.graph.unblock({ userId: author, targetId });
    const follows = [unblocked, blocked, stranger, later].map((userId) => ({
      userId,
      targetId: author,
      followTime: timestampFromDate(userId === later ? new Date(Date.now() + 5) : new Date('2020-01-01')),
    }));
    const reply = await world.api.admin.bulkLoad({ loadId: author, follows });
    await world.api.admin.finishBulkLoad({ loadId: author });
    expect(reply.follows).toMatchObject({ added: 2, unchanged: 2 });
    const timelines = await Promise.all(follows.map(({ userId }) => world.api.walk(userId)));
    expect(timelines).toEqual([[], [], [postId], [postId]]);
  });

  test('an unblock of a follower who is not blocked does not make an import drop that follow', async () => {
    const { userId, follower } = freshIds();
    await world.api.follow(follower, userId);
    await world.api.graph.unblock({ userId, targetId: follower });
    const pages = await walkPages((pageToken) => world.api.admin.export({ userId, pageToken }));
    expect(pages.flatMap(({ records }) => records.map(({ fact }) => fact.case))).not.toContain('block');
  });

  test("profiles that together exceed Cassandra's batch limit are imported", async () => {
    const profiles = range(40).map(() => ({
      userId: freshIds().user,
      avatarUri: `https://example.com/${'a'.repeat(2000)}`,
    }));
    await importFacts(
      profiles.map((value) => ({ case: 'profile', value: { ...value, custom: { bio: 'b'.repeat(1000) } } })),
    );
    const stored = await world.api.graph.batchGetProfiles({ userIds: profiles.map(({ userId }) => userId) });
    expect(stored.profiles).toMatchObject(profiles);
  });
});
