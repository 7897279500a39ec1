import { expect } from 'vitest';
import { type History, plain } from './history.ts';

/** Relationships, accounts, and the listings of accounts. */
export function graphReads(history: History) {
  const { model, graph } = history;
  const client = history.reader.graph;

  const idsIn = async (call, request) => (await history.listAll(call, request, 'users')).map(({ userId }) => userId);
  /** A mute hides what an account says, not its follows or its place in a list. */
  const seenBy = (viewerId: string, ids) =>
    ids.filter((id) => !model.hides('listed account', graph.hidesName(viewerId, id, id)));
  /** Returns the listed ids, after checking that exactly the accounts hidden from `viewerId` are flagged. */
  async function listFlaggedIds(call, request, viewerId: string) {
    const entries = await history.listAll(call, request, 'users');
    for (const { userId, isHidden } of entries)
      expect(isHidden).toBe(model.hides('own relationship', graph.hidesName(viewerId, userId, userId)));
    return entries.map(({ userId }) => userId);
  }

  async function expectFollows(call, { user, other }, ids, reorder = (_listed, expected) => expected) {
    const viewerId = history.viewer(user);
    const getVisibleIds = () => (viewerId === other ? ids : seenBy(viewerId, ids));
    const expected = model.hides('profile', graph.hidesProfile(viewerId, other, other)) ? [] : getVisibleIds();
    const listed = await listFlaggedIds(call, { viewerId, userId: other }, viewerId);
    expect(listed).toEqual(reorder(listed, expected));
  }

  /** An approved follower may stand anywhere between request and approval, so an order within those bounds is taken. */
  const allowingApprovals = (userId: string) => (listed, expected) => {
    if (listed.toSorted().join() !== expected.toSorted().join()) return expected;
    const rows = listed.map((id) => graph.follows.get(id, userId));
    const isInOrder = rows.every((row, index) => rows.slice(index).every(({ at }) => at <= row.storedAt));
    return isInOrder ? listed : expected;
  };

  return {
    followers: (scene) =>
      expectFollows(client.listFollowers, scene, graph.follows.sourcesOf(scene.other), allowingApprovals(scene.other)),
    following: (scene) => expectFollows(client.listFollowing, scene, graph.follows.targetsOf(scene.other)),
    async requests({ user }) {
      const listRequests = (outgoing) => listFlaggedIds(client.listFollowRequests, { userId: user, outgoing }, user);
      expect(await listRequests(false)).toEqual(graph.requests.sourcesOf(user));
      expect(await listRequests(true)).toEqual(graph.requests.targetsOf(user));
    },
    async blocked({ user }) {
      expect(await idsIn(client.listBlocked, { userId: user })).toEqual(graph.blocks.targetsOf(user));
    },
    async muted({ user }) {
      expect(await idsIn(client.listMuted, { userId: user })).toEqual(graph.mutes.targetsOf(user));
    },
    async lists({ user }) {
      const expected = graph.lists.filter(({ ownerId }) => ownerId === user).map(({ id, name }) => ({ id, name }));
      expect((await history.listAll(client.listLists, { userId: user }, 'lists')).map(plain)).toEqual(
        expected.reverse(),
      );
    },
    async members({ user, listId }) {
      const list = graph.list(user, listId);
      const ids = await history.answer(() => listFlaggedIds(client.listListMembers, { userId: user, listId }, user), {
        LIST_NOT_FOUND: !list,
      });
      if (ids) expect(ids).toEqual(graph.members.targetsOf(list));
    },
    async relationships({ user }) {
      const targetIds = [...history.users, ...graph.erased].filter((id) => id !== user);
      const { relationships } = await client.batchGetRelationships({ userId: user, targetIds });
      expect(relationships.map(plain)).toEqual(targetIds.map((id) => graph.relationship(user, id)));
    },
    async account({ other }) {
      expect(plain((await client.getAccount({ userId: other })).account)).toEqual(graph.account(other));
    },
    /** Only for a settled history. */
    async followCounts({ user }) {
      expect(plain(await client.getFollowCounts({ userId: user }))).toEqual({
        followers: graph.follows.sourcesOf(user).length,
        following: graph.follows.targetsOf(user).length,
      });
    },
  };
}
