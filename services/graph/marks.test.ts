// Test projects: embedded, cluster
import { describe, expect, test, vi } from 'vitest';
import { walkPages } from '../host/testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../host/testing/deployment.ts';
import { fail, hold } from '../host/testing/hold.ts';
import { refusalOf } from '../host/testing/refusal.ts';
import { useWorld } from '../host/testing/world.ts';
import { MarkKind } from './store/graph-store.ts';

// Blocks, mutes and lists, and the relationships that they add up to.
describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_MAX_BLOCKS: '3', FEEDMESH_MAX_LISTS: '2', FEEDMESH_MAX_LIST_MEMBERS: '4' });
  const set = (call, userId, targetId) => world.api.graph[call]({ userId, targetId });
  const pages = (call, request) =>
    walkPages((pageToken) => world.api.graph[call]({ ...request, pageSize: 1, pageToken }));
  const listed = async (call, request) =>
    (await pages(call, request)).flatMap(({ users }) => users.map(({ userId }) => userId));
  /** A mark's stamp has a random part within its millisecond, which would decide the order of two that share one. */
  async function inTurn(items, write) {
    for (const item of items) {
      await write(item);
      await expect.poll(Date.now, { interval: 1 }).toBeGreaterThan(Date.now());
    }
  }
  const limitOf = (words) => ({
    code: 'FailedPrecondition',
    reason: 'LIMIT_REACHED',
    message: `the limit is ${words}`,
  });

  /** For each target, the names of the fields that are true. */
  async function relationsOf(userId, ...targetIds) {
    const { relationships } = await world.api.graph.batchGetRelationships({ userId, targetIds });
    expect(relationships.map(({ targetId }) => targetId)).toEqual(targetIds);
    return relationships.map((each) =>
      Object.keys(each)
        .filter((name) => each[name] === true)
        .sort()
        .join(' '),
    );
  }

  async function expectNoFollows(...userIds) {
    await world.settle();
    for (const userId of userIds) {
      expect(await world.api.graph.getFollowCounts({ userId })).toMatchObject({ followers: 0, following: 0 });
    }
  }

  test("an account, and a write below its cap, read none of the user's blocks, mutes or lists", async () => {
    const { userId, a } = freshIds();
    const [upTo, ofKind] = ['upTo', 'ofKind'].map((read) => vi.spyOn(world.stores.graph.marks, read));
    await world.api.graph.getAccount({ userId });
    await set('mute', userId, a);
    expect(upTo.mock.calls.filter(([ids, last]) => ids.includes(userId) && last >= MarkKind.block)).toEqual([]);
    expect(ofKind.mock.calls.filter(([id]) => id === userId)).toEqual([]);
  });

  describe.each([
    ['block', 'unblock', 'listBlocked'],
    ['mute', 'unmute', 'listMuted'],
  ])('%s', (add, remove, list) => {
    test('sets a state up to its own cap, where a repeat keeps its place and a removal makes room', async () => {
      const { userId, a, b, c, d } = freshIds();
      await set(remove, userId, a);
      await inTurn([a, b, c, a], (target) => set(add, userId, target));
      expect(await refusalOf(set(add, userId, d))).toMatchObject(limitOf(`3 ${add}s a user`));
      await set(add === 'block' ? 'mute' : 'block', userId, d);
      expect(await listed(list, { userId })).toEqual([c, b, a]);
      await set(remove, userId, b);
      await set(remove, userId, b);
      await set(add, userId, d);
      expect(await listed(list, { userId })).toEqual([d, c, a]);
    });

    test('needs two different users', async () => {
      for (const call of [add, remove]) {
        expect(await refusalOf(set(call, 'a', 'a'))).toMatchObject({
          reason: 'SELF_FOLLOW',
          message: `a user cannot ${add} themselves`,
        });
        expect(await refusalOf(set(call, '', 'a'))).toMatchObject({ reason: 'INVALID_FIELD', field: 'user_id' });
        expect(await refusalOf(set(call, 'a', ''))).toMatchObject({ reason: 'INVALID_FIELD', field: 'target_id' });
      }
    });
  });

  describe('a block', () => {
    test('ends the follow and the request, bars both until both lift it, and brings neither back', async () => {
      const { a, b } = freshIds();
      await world.api.graph.updateAccount({ userId: a, isPrivate: true });
      await Promise.all([world.api.follow(a, b), world.api.follow(b, a)]);
      await Promise.all([set('block', a, b), set('block', b, a)]);
      await set('unblock', a, b);
      const expected = { code: 'PermissionDenied', reason: 'BLOCKED', field: 'target_id' };
      expect(await refusalOf(world.api.follow(a, b))).toMatchObject(expected);
      expect(await refusalOf(world.api.follow(b, a))).toMatchObject(expected);
      await set('unblock', b, a);
      expect(await relationsOf(a, b)).toEqual(['']);
      expect(await listed('listFollowRequests', { userId: a })).toEqual([]);
      await expectNoFollows(a, b);
      await world.api.follow(a, b);
      await set('unblock', a, b);
      expect(await relationsOf(a, b)).toEqual(['following']);
    });

    test.each(['addIncoming', 'addOutgoing'])('wins over a follow that has got as far as %s', async (step) => {
      const { user, target } = freshIds();
      await world.settle();
      const row = hold(world.stores.graph.follows, step);
      const following = world.api.follow(user, target);
      await row.reached;
      await set('block', target, user);
      row.release();
      await following;
      await expectNoFollows(user, target);
    });

    test('whose writer died before it ended the follows is finished by the relay', async () => {
      const { user, target } = freshIds();
      await Promise.all([world.api.follow(user, target), world.api.follow(target, user)]);
      const mend = fail(world.stores.graph.follows, 'versions');
      expect(await refusalOf(set('block', user, target))).toMatchObject({ code: 'Unavailable' });
      mend();
      // One wait for the block, which was never acknowledged, and then one for the removals that it brings.
      await world.settle();
      await expectNoFollows(user, target);
      expect(await relationsOf(user, target)).toEqual(['blocking']);
    });
  });

  test('relationships come in the order asked, and only its owner learns of a mute', async () => {
    const { user, friend, fan, asked, asking, blocked, blocking, muted, stranger } = freshIds();
    for (const follower of [friend, fan]) await world.api.follow(follower, user);
    for (const userId of [user, asked]) await world.api.graph.updateAccount({ userId, isPrivate: true });
    for (const target of [friend, asked, blocked, muted]) await world.api.follow(user, target);
    await world.api.follow(asking, user);
    await Promise.all([set('block', user, blocked), set('block', blocking, user), set('mute', user, muted)]);
    const expected = {
      [stranger]: '',
      [friend]: 'followedBy following',
      [fan]: 'followedBy',
      [asked]: 'requested',
      [asking]: 'requestedBy',
      [blocked]: 'blocking',
      [blocking]: 'blockedBy',
      [muted]: 'following muting',
      [user]: '',
    };
    expect(await relationsOf(user, ...Object.keys(expected), fan)).toEqual([...Object.values(expected), 'followedBy']);
    expect(await relationsOf(muted, user)).toEqual(['followedBy']);
  });

  test('relationships take up to 100 ids, none of them empty', async () => {
    const ids = Array.from({ length: 100 }, (_, index) => `other-${index}`);
    expect(await relationsOf('a')).toEqual([]);
    expect(await relationsOf('a', ...ids)).toHaveLength(100);
    expect(await refusalOf(relationsOf('a', ...ids, 'x'))).toMatchObject({
      reason: 'FIELD_TOO_LARGE',
      field: 'target_ids',
    });
    expect(await refusalOf(relationsOf('a', 'x', ''))).toMatchObject({
      reason: 'INVALID_FIELD',
      field: 'target_ids[1]',
    });
  });

  describe('lists', () => {
    const listsOf = async (userId) =>
      (await pages('listLists', { userId })).flatMap(({ lists }) => lists.map(({ id, name }) => `${id}: ${name}`));

    test('are created and renamed up to the cap, and a delete makes room', async () => {
      const { graph } = world.api;
      const { userId } = freshIds();
      await inTurn(
        [
          ['a', 'first'],
          ['b', ''],
          ['a', 'renamed'],
          ['b', ''],
        ],
        ([listId, name]) => graph.setList({ userId, listId, name }),
      );
      expect(await listsOf(userId)).toEqual(['a: renamed', 'b: ']);
      expect(await refusalOf(graph.setList({ userId, listId: 'c' }))).toMatchObject(limitOf('2 lists a user'));
      for (const listId of ['b', 'b', 'unknown']) await graph.deleteList({ userId, listId });
      await graph.setList({ userId, listId: 'c', name: 'third' });
      expect(await listsOf(userId)).toEqual(['c: third', 'a: renamed']);
    });

    test('hold members up to the cap, through a rename, and not through a delete', async () => {
      const { graph } = world.api;
      const { userId, a, b, c, d } = freshIds();
      const [list, other] = ['list', 'other'].map((listId) => ({ userId, listId }));
      await Promise.all([graph.setList(list), graph.setList(other)]);
      await inTurn([userId, a, b, c, a], (memberId) => graph.addListMember({ ...list, memberId }));
      expect(await refusalOf(graph.addListMember({ ...list, memberId: d }))).toMatchObject(limitOf('4 members a list'));
      for (const memberId of [b, b, d]) await graph.removeListMember({ ...list, memberId });
      for (const each of [list, other]) await graph.addListMember({ ...each, memberId: d });
      await graph.setList({ ...list, name: 'renamed' });
      await set('block', c, userId);
      expect(await listed('listListMembers', list)).toEqual([d, c, a, userId]);

      await graph.deleteList(list);
      await graph.setList(list);
      expect([await listed('listListMembers', list), await listed('listListMembers', other)]).toEqual([[], [d]]);
    });

    test('a member whose addition a delete overtook is not in the next list with that id', async () => {
      const { graph } = world.api;
      const { userId, listId, memberId } = freshIds();
      await graph.setList({ userId, listId });
      const row = hold(world.stores.graph.marks, 'put');
      const adding = graph.addListMember({ userId, listId, memberId }).catch(() => {});
      await row.reached;
      await graph.deleteList({ userId, listId });
      row.release();
      await adding;
      await graph.setList({ userId, listId });
      expect(await listed('listListMembers', { userId, listId })).toEqual([]);
    });

    test("an unknown, deleted or another's list is not found, and bad fields are named", async () => {
      const { graph } = world.api;
      const { userId, other, memberId } = freshIds();
      await graph.setList({ userId: other, listId: 'foreign', name: 'é'.repeat(128) });
      await graph.setList({ userId, listId: 'deleted' });
      await graph.deleteList({ userId, listId: 'deleted' });
      for (const listId of ['unknown', 'deleted', 'foreign']) {
        for (const call of [graph.addListMember, graph.listListMembers]) {
          expect(await refusalOf(call({ userId, listId, memberId }))).toMatchObject({
            code: 'NotFound',
            reason: 'LIST_NOT_FOUND',
            field: 'list_id',
          });
        }
        await graph.removeListMember({ userId, listId, memberId });
      }
      const refusals = await Promise.all([
        refusalOf(graph.setList({ userId })),
        refusalOf(graph.setList({ userId, listId: 'a', name: `${'é'.repeat(128)}x` })),
        refusalOf(graph.addListMember({ userId: other, listId: 'foreign' })),
      ]);
      expect(refusals).toMatchObject(
        ['list_id', 'name', 'member_id'].map((field) => ({ code: 'InvalidArgument', field })),
      );
      expect(await listsOf(userId)).toEqual([]);
    });
  });

  test('a token works only for its own listing and user', async () => {
    const { graph } = world.api;
    const { userId, other } = freshIds();
    await Promise.all([
      set('block', userId, 'a'),
      set('block', userId, 'b'),
      graph.setList({ userId, listId: 'list' }),
    ]);
    const { nextPageToken: pageToken } = await graph.listBlocked({ userId, pageSize: 1 });
    const requestPage = (call, id) => refusalOf(graph[call]({ userId: id, listId: 'list', pageToken }));
    const expected = { reason: 'INVALID_PAGE_TOKEN' };
    expect(await requestPage('listBlocked', other)).toMatchObject(expected);
    for (const call of ['listMuted', 'listLists', 'listListMembers'])
      expect(await requestPage(call, userId), call).toMatchObject(expected);
  });
});
