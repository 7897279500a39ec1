// Test projects: embedded, cluster
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { describe, expect, test } from 'vitest';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import { walkPages } from '../host/testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../host/testing/deployment.ts';
import { refusalOf } from '../host/testing/refusal.ts';
import { useWorld } from '../host/testing/world.ts';

const MAX_PAGE_SIZE = 5;

const usersOf = (pages) => pages.flatMap(({ users }) => users.map(({ userId }) => userId));

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_SEGMENT_SIZE: '2', FEEDMESH_MAX_PAGE_SIZE: String(MAX_PAGE_SIZE) });

  /** Follows both ways. Counting after each one makes segments fill up. */
  async function befriend(hub, user) {
    await Promise.all([world.api.follow(user, hub), world.api.follow(hub, user)]);
    await world.settle();
  }
  const part = (hub, user) => Promise.all([world.api.unfollow(user, hub), world.api.unfollow(hub, user)]);

  async function createHub(count) {
    const { hub } = freshIds();
    const users = Array.from({ length: count }, () => freshIds().user);
    for (const user of users.toReversed()) await befriend(hub, user);
    expect((await world.stores.graph.follows.lastSegments([hub]))[0].segment).toBe(Math.ceil(count / 2) - 1);
    return { hub, users };
  }

  describe.each(['listFollowers', 'listFollowing'])('%s', (call) => {
    const walk = (userId, pageSize, from = '', viewerId = '') =>
      walkPages((pageToken) => world.api.graph[call]({ userId, viewerId, pageSize, pageToken }), from);

    test('lists everyone once, latest first, in full pages of any size', async () => {
      const start = Date.now();
      const { hub, users } = await createHub(6);
      for (const pageSize of [1, 2, 3, 1000]) {
        const pages = await walk(hub, pageSize);
        expect(usersOf(pages)).toEqual(users);
        expect(pages).toHaveLength(Math.ceil(users.length / Math.min(pageSize, MAX_PAGE_SIZE)));
      }
      const times = (await walk(hub, 5)).flatMap((page) => page.users.map(({ followTime }) => timestampMs(followTime)));
      expect(times.every((time) => time >= start && time <= Date.now())).toBe(true);
    });

    test('a walk neither repeats nor skips when its last entry and a whole segment vanish, and others arrive', async () => {
      const { hub, users } = await createHub(6);
      const first = await world.api.graph[call]({ userId: hub, pageSize: 2 });
      for (const user of users.slice(1, 4)) await part(hub, user);
      await befriend(hub, users[1]);
      expect(usersOf(await walk(hub, 1, first.nextPageToken))).toEqual(users.slice(4));
      expect(usersOf(await walk(hub, 2))).toEqual([users[1], users[0], ...users.slice(4)]);
    });

    test('leaves out the blocked, blocking and suspended, keeps the muted and private, and refills the page', async () => {
      const { graph, admin } = world.api;
      const { viewer } = freshIds();
      const { hub, users } = await createHub(5);
      const [blocked, blocking, muted, suspended, closed] = users;
      await graph.block({ userId: viewer, targetId: blocked });
      await graph.block({ userId: blocking, targetId: viewer });
      await graph.mute({ userId: viewer, targetId: muted });
      await admin.setAccountStatus({ userId: suspended, status: AccountStatus.SUSPENDED });
      await graph.updateAccount({ userId: closed, isPrivate: true });
      expect((await walk(hub, 2, '', viewer)).map((page) => usersOf([page]))).toEqual([[muted, closed]]);
      expect(usersOf(await walk(hub, 2))).toEqual([blocked, blocking, muted, closed]);
    });

    test('is empty, without a token, for a viewer who may not see the account', async () => {
      const { graph, admin } = world.api;
      const { stranger } = freshIds();
      const { hub, users } = await createHub(2);
      const opensTo = async (viewerId) => {
        const page = await graph[call]({ userId: hub, viewerId, pageSize: 1 });
        expect(page.nextPageToken !== '').toBe(page.users.length > 0);
        return page.users.length > 0;
      };
      const opens = () => Promise.all([hub, users[0], stranger, ''].map(opensTo));
      await graph.block({ userId: hub, targetId: stranger });
      expect(await opens()).toEqual([true, true, false, true]);
      await graph.unblock({ userId: hub, targetId: stranger });
      await graph.updateAccount({ userId: hub, isPrivate: true });
      expect(await graph.follow({ userId: stranger, targetId: hub })).toMatchObject({ requested: true });
      expect(await opens()).toEqual([true, true, false, false]);
      await admin.setAccountStatus({ userId: hub, status: AccountStatus.SUSPENDED });
      expect(await opens()).toEqual([true, false, false, false]);
    });
  });

  test('a token works only for its own listing and viewer', async () => {
    const { hub, users } = await createHub(2);
    const { graph } = world.api;
    const { nextPageToken: pageToken } = await graph.listFollowers({ userId: hub, pageSize: 1 });
    const refusals = await Promise.all([
      refusalOf(graph.listFollowing({ userId: hub, pageToken })),
      refusalOf(graph.listFollowRequests({ userId: hub, pageToken })),
      refusalOf(graph.listFollowers({ userId: hub, viewerId: hub, pageToken })),
      refusalOf(graph.listFollowers({ userId: users[0], pageToken })),
      refusalOf(graph.listFollowers({ userId: hub, pageToken: pageToken.slice(0, 12) })),
    ]);
    expect(refusals.map(({ reason }) => reason)).toEqual(Array(5).fill('INVALID_PAGE_TOKEN'));
  });
});
