// Test projects: cluster
import { describe, expect, test, vi } from 'vitest';
import { AccountStatus } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { SHOWN_KINDS } from '../../graph/store/graph-store.ts';
import { accountKeysOf, followingKeyOf } from '../../model/cache-names.ts';
import { REMOVED } from '../../platform/edges/edge-store.ts';
import { freshIds } from '../testing/deployment.ts';
import { hold } from '../testing/hold.ts';
import { useWorld } from '../testing/world.ts';

// Each read is on a new replica, so whatever is stale can only have come from Redis.
describe('what Redis holds of the graph', () => {
  const world = useWorld('cluster');
  const readAnew = (reader, settings = {}) => world.replica(settings).firstPage(reader);
  const isCached = async (key) => (await world.stores.cache.peek([key]))[0] !== undefined;

  async function cachedReader() {
    const { reader, author, other } = freshIds();
    await world.api.follow(reader, author);
    const post = await world.api.post(author);
    await world.settle();
    expect(await readAnew(reader)).toEqual([post]);
    await world.settle();
    expect(await isCached(followingKeyOf(reader))).toBe(true);
    return { reader, author, other, post };
  }

  test('serves a new process, with no read of the follows or the accounts', async () => {
    const { reader, author, post } = await cachedReader();
    const outgoing = vi.spyOn(world.stores.graph.follows, 'listOutgoing');
    const shown = vi.spyOn(world.stores.graph.marks, 'ofKinds');
    expect(await readAnew(reader)).toEqual([post]);
    expect(outgoing).not.toHaveBeenCalledWith(reader);
    expect(shown).not.toHaveBeenCalledWith([author], SHOWN_KINDS);

    expect(await readAnew(reader, { graphCacheHours: 0 })).toEqual([post]);
    expect(outgoing).toHaveBeenCalledWith(reader);
    expect(shown).toHaveBeenCalledWith([author], SHOWN_KINDS);
  });

  test.each([
    ['an unfollow', ({ reader, author }) => world.api.unfollow(reader, author)],
    ['a mute', ({ reader, author }) => world.api.graph.mute({ userId: reader, targetId: author })],
    ["the reader's block", ({ reader, author }) => world.api.graph.block({ userId: reader, targetId: author })],
    ["the author's block", ({ reader, author }) => world.api.graph.block({ userId: author, targetId: reader })],
    [
      'a suspension',
      ({ author }) => world.api.admin.setAccountStatus({ userId: author, status: AccountStatus.SUSPENDED }),
    ],
  ])('%s is seen at once', async (_, remove) => {
    const ids = await cachedReader();
    await remove(ids);
    expect(await readAnew(ids.reader)).toEqual([]);
  });

  test('a repair mends follows that are stale', async () => {
    const { reader, author } = await cachedReader();
    await world.stores.graph.follows.addOutgoing([
      { sourceId: reader, targetId: author, stamp: (Date.now() + 1000) * 1000, segment: REMOVED },
    ]);
    expect(await readAnew(reader)).toHaveLength(1);
    await world.api.admin.verify({ userId: reader, repair: true });
    expect(await readAnew(reader)).toEqual([]);
  });

  test('a bulk load voids the follows', async () => {
    const { reader, other, post } = await cachedReader();
    const imported = await world.api.post(other);
    await world.api.admin.bulkLoad({ loadId: other, follows: [{ userId: reader, targetId: other }] });
    await world.api.admin.finishBulkLoad({ loadId: other });
    expect(await readAnew(reader)).toEqual([imported, post]);
  });

  test('a fill that read the follows before an unfollow does not land', async () => {
    const { reader, author } = await cachedReader();
    await world.stores.cache.delete([followingKeyOf(reader)]);
    const load = hold(world.stores.graph.follows, 'listOutgoing', { at: 'after', when: (userId) => userId === reader });
    const slowRead = readAnew(reader);
    await load.reached;
    await world.api.unfollow(reader, author);
    load.release();
    await slowRead;
    await world.settle();
    expect(await readAnew(reader)).toEqual([]);
  });

  test("an erased user's profile does not stay", async () => {
    const { reader, author } = await cachedReader();
    await world.api.graph.updateProfile({ userId: author, name: 'A Real Name' });
    const lastStep = hold(world.stores.graph.marks, 'erase');
    const erasing = world.api.admin.eraseUser({ userId: author });
    await lastStep.reached;
    const values = async () => (await world.stores.cache.peek(accountKeysOf(author))).join();
    await expect(world.replica().post(author)).rejects.toThrow('erased');
    await expect.poll(values).toContain('A Real Name');
    lastStep.release();
    await erasing;
    await world.settle();
    expect(await readAnew(reader)).toEqual([]);
    expect(await values()).not.toContain('A Real Name');
  });
});
