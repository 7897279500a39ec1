// Test projects: embedded, cluster
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { PostStatus, Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { idsOf, walkPages } from '../testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { refusalOf } from '../testing/refusal.ts';
import { useWorld } from '../testing/world.ts';

const START = Date.now() - 86_400_000;
const at = (second) => timestampFromMs(START + second * 1000);
const fact = (name, value, time) => ({ fact: { case: name, value }, time });
const removal = (name, value, time) => ({ ...fact(name, value, time), removed: true });
const post = (id, authorId, createTime = at(0)) => fact('post', { id, authorId, createTime });

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind);

  const load = async (...records) => (await world.api.admin.import({ records })).outcome;
  const itemOf = async (viewerId, postId, api = world.api) =>
    (await api.publish.batchGetPosts({ viewerId, postIds: [postId] })).items[0];
  const relation = async (userId, targetId) =>
    (await world.api.graph.batchGetRelationships({ userId, targetIds: [targetId] })).relationships[0];

  /** For each kind of fact that can come and go: a value for it, and whether the API now shows it. */
  function togglesOf(userId, postId) {
    const { followee, blocked, muted, member, closed } = freshIds();
    const { graph } = world.api;
    const own = (flag) => async () => (await itemOf(userId, postId)).viewer[flag];
    const related = (targetId, flag) => [{ userId, targetId }, async () => (await relation(userId, targetId))[flag]];
    return Object.entries({
      like: [{ userId, postId }, own('liked')],
      bookmark: [{ userId, postId }, own('bookmarked')],
      repost: [{ userId, postId }, own('reposted')],
      follow: related(followee, 'following'),
      block: related(blocked, 'blocking'),
      mute: related(muted, 'muting'),
      privateAccount: [{ userId: closed }, async () => (await graph.getAccount({ userId: closed })).account.isPrivate],
      listMember: [
        { userId, listId: 'list', memberId: member },
        async () => (await graph.listListMembers({ userId, listId: 'list' })).users.length === 1,
      ],
    });
  }

  describe('the newest source time wins', () => {
    const HISTORIES = [
      { name: 'set last', versions: [fact, removal, fact].map((make, second) => [make, second]), isSet: true },
      { name: 'removed last', versions: [removal, fact, removal].map((make, second) => [make, second]), isSet: false },
      { name: 'a tie', versions: [fact, removal].map((make) => [make, 1]), isSet: false },
    ];
    test.each(HISTORIES)('in any order and any batches: $name', async ({ versions, isSet }) => {
      const { author, postId } = freshIds();
      await load(post(postId, author));
      const orders = [
        ...versions.map((_, start) => [...versions.slice(start), ...versions.slice(0, start)]),
        versions.toReversed(),
      ];
      const runs = orders.flatMap((order) => [[order], order.map((version) => [version])]);
      for (const batches of runs) {
        const { userId } = freshIds();
        await load(fact('list', { userId, listId: 'list' }));
        const toggles = togglesOf(userId, postId);
        for (const batch of batches)
          await load(
            ...batch.flatMap(([make, second]) => toggles.map(([name, [value]]) => make(name, value, at(second)))),
          );
        for (const [name, [, isShown]] of toggles) expect([name, await isShown()]).toEqual([name, isSet]);
        expect(await world.api.walk(userId)).toEqual(isSet ? [postId] : []);
      }
      await world.settle();
      const count = isSet ? runs.length : 0;
      expect((await itemOf('', postId)).counts).toMatchObject({ likes: count, bookmarks: count, reposts: count });
    });

    test('among concurrent batches on two replicas, and the count is exact', async () => {
      const { author, postId } = freshIds();
      await load(post(postId, author));
      const users = Array.from({ length: 10 }, () => freshIds().user);
      const steps = await fc.sample(fc.tuple(fc.constantFrom(...users), fc.boolean()), { seed: 4, numRuns: 80 });
      const records = steps.map(([userId, isSet], second) =>
        (isSet ? fact : removal)('like', { userId, postId }, at(second)),
      );
      const apis = [world.api, world.replica()];
      const shares = Array.from({ length: 8 }, (_, share) => records.filter((_, index) => index % 8 === share));
      await Promise.all(shares.map((share, index) => apis[index % 2].admin.import({ records: share })));
      await world.settle();
      const likers = [...new Map(steps)].filter(([, isSet]) => isSet).map(([userId]) => userId);
      const listed = await world.api.interaction.listLikers({ postId });
      expect(listed.users.map(({ userId }) => userId).sort()).toEqual(likers.sort());
      expect((await itemOf('', postId)).counts.likes).toBe(likers.length);
    });

    test("for a post's text, which keeps its place", async () => {
      for (const order of ['012', '210', '120']) {
        const { id, authorId } = freshIds();
        for (const text of order) await load(fact('post', { id, authorId, text, createTime: at(0) }, at(Number(text))));
        expect((await itemOf('', id)).post).toMatchObject({ text: '2', createTime: at(0) });
        expect(await world.api.walk(authorId)).toEqual([id]);
      }
    });

    test.each(['0123', '0312'])('for a follow made again after a block had ended (order %s)', async (order) => {
      const { userId, targetId } = freshIds();
      const pair = { userId, targetId };
      const history = [
        fact('follow', pair, at(0)),
        fact('block', pair, at(1)),
        removal('block', pair, at(2)),
        fact('follow', pair, at(3)),
      ];
      for (const index of order) await load(history[index]);
      expect(await relation(userId, targetId)).toMatchObject({ following: true, blocking: false });
    });

    test.each(['012', '102'])('for a follow that a block ended (order %s)', async (order) => {
      const { userId, targetId } = freshIds();
      const pair = { userId, targetId };
      const history = [fact('follow', pair, at(0)), fact('block', pair, at(1)), removal('block', pair, at(2))];
      for (const index of order) await load(history[index]);
      expect(await relation(userId, targetId)).toMatchObject({ following: false, blocking: false });
    });
  });

  describe('removals', () => {
    test.each(['before', 'after'])('of a post and a comment are final, coming %s them', async (when) => {
      const { author, postId, doomed, id } = freshIds();
      await load(post(postId, author));
      const comment = { id, postId, userId: author };
      const creations = [post(doomed, author), fact('comment', { ...comment, text: 'text', createTime: at(5) })];
      const removals = [removal('post', { id: doomed, authorId: author }), removal('comment', comment)];
      if (when === 'after') expect(await load(...creations)).toMatchObject({ added: 2 });
      expect(await load(...removals)).toMatchObject({ added: 2, rejected: [] });
      expect(await load(...creations)).toMatchObject({ added: 0, unchanged: 2 });
      await world.settle();
      expect(await world.api.walk(author)).toEqual([postId]);
      expect((await world.api.interaction.listComments({ postId })).comments).toEqual([]);
      expect((await itemOf('', postId)).counts.comments).toBe(0);
    });

    test('and additions show on the next read of a warm replica', async () => {
      const { reader, author, postId } = freshIds();
      const replica = world.replica();
      const [follow, like] = [
        { userId: reader, targetId: author },
        { userId: reader, postId },
      ];
      await world.api.admin.pauseDelivery({});
      expect(await replica.walk(reader)).toEqual([]);
      expect(await itemOf(reader, postId, replica)).toBeUndefined();
      await load(fact('like', like, at(1)), post(postId, author), fact('follow', follow, at(1)));
      expect(await replica.walk(reader)).toEqual([postId]);
      expect((await itemOf(reader, postId, replica)).viewer.liked).toBe(true);
      await load(removal('like', like, at(2)), removal('follow', follow, at(2)));
      expect(await replica.walk(reader)).toEqual([]);
      expect((await itemOf(reader, postId, replica)).viewer.liked).toBe(false);
    });

    test('an erased account takes no more facts, in the same batch or later', async () => {
      const { leaver, author, postId, own } = freshIds();
      await load(post(postId, author));
      const facts = [
        post(own, leaver),
        fact('like', { userId: leaver, postId }),
        fact('follow', { userId: author, targetId: leaver }),
      ];
      expect(await load(...facts, fact('erasedAccount', { userId: leaver }))).toMatchObject({ added: 1, unchanged: 3 });
      await world.settle();
      expect(await load(...facts)).toMatchObject({ added: 0, unchanged: 3 });
      await world.settle();
      expect((await itemOf('', postId)).counts.likes).toBe(0);
      expect(await world.api.graph.getFollowCounts({ userId: author })).toMatchObject({ following: 0 });
    });
  });

  test('imported history does not flood followers, however recent, and sits at its own time', async () => {
    const { reader, author, stranger, recent, reposted } = freshIds();
    await world.api.follow(reader, author);
    const { newerPageToken } = await world.api.timeline.getHomeTimeline({ userId: reader });
    const old = Array.from({ length: 60 }, () => freshIds().old);
    const now = Date.now();
    await load(
      ...old.map((id, index) => post(id, author, at(-index * 86_400))),
      post(reposted, stranger),
      post(recent, author, timestampFromMs(now - 1)),
      fact('repost', { userId: author, postId: reposted }, timestampFromMs(now)),
    );
    const live = await world.api.post(author);
    await world.settle();
    expect(await world.api.walk(reader, 20, newerPageToken)).toEqual([live]);
    const profile = await walkPages((pageToken) => world.api.timeline.getUserTimeline({ authorId: author, pageToken }));
    expect(profile.flatMap(idsOf)).toEqual([live, reposted, recent, ...old]);
    expect(await world.api.walk(reader)).toEqual([live, reposted, recent, ...old]);
  });

  describe('beside live writes', () => {
    test('an older fact undoes no live write', async () => {
      const { userId, author } = freshIds();
      const postId = await world.api.post(author, { text: 'first' });
      const [reaction, pair] = [
        { userId, postId },
        { userId, targetId: author },
      ];
      const { interaction, publish, graph } = world.api;
      await Promise.all([interaction.unlike(reaction), interaction.bookmark(reaction), publish.undoRepost(reaction)]);
      await Promise.all([graph.follow(pair), graph.unblock(pair)]);
      await publish.updatePost({ authorId: author, postId, text: 'edited' });
      const outcome = await load(
        fact('like', reaction, at(1)),
        removal('bookmark', reaction, at(1)),
        fact('repost', reaction, at(1)),
        removal('follow', pair, at(1)),
        fact('block', pair, at(1)),
        fact('post', { id: postId, authorId: author, text: 'stale', createTime: at(1) }),
      );
      expect(outcome).toMatchObject({ added: 0, unchanged: 6 });
      expect(await itemOf(userId, postId)).toMatchObject({
        post: { text: 'edited' },
        viewer: { liked: false, bookmarked: true, reposted: false, following: true },
      });
    });

    test.each(['like', 'repost'])('an imported %s loses to a live removal that overtakes it', async (name) => {
      const { userId, author } = freshIds();
      const postId = await world.api.post(author);
      const rows = hold(world.stores.interactions.reactions, 'addIncoming');
      const importing = load(fact(name, { userId, postId }, at(1)));
      await rows.reached;
      await (name === 'like' ? world.api.interaction.unlike : world.api.publish.undoRepost)({ userId, postId });
      rows.release();
      await importing;
      await world.settle();
      expect(await itemOf(userId, postId)).toMatchObject({
        viewer: { liked: false, reposted: false },
        counts: { likes: 0, reposts: 0 },
      });
      expect(await world.api.walk(userId)).toEqual([]);
    });
  });

  test('a batch that failed half-way can be sent again, and a third time changes nothing', async () => {
    const { userId, author, postId, id } = freshIds();
    const records = [
      fact('follow', { userId, targetId: author }),
      post(postId, author),
      fact('like', { userId, postId }),
      fact('comment', { id, userId, postId, text: 'text', createTime: at(1) }),
    ];
    const mend = fail(world.stores.interactions.reactions, 'addOutgoing');
    await expect(load(...records)).rejects.toThrow('unavailable');
    mend();
    await load(...records);
    expect(await load(...records)).toMatchObject({ added: 0, unchanged: 4, rejected: [] });
    await world.settle();
    const { items } = await world.api.timeline.getHomeTimeline({ userId });
    expect(items).toMatchObject([{ post: { id: postId }, viewer: { liked: true }, counts: { likes: 1, comments: 1 } }]);
  });

  test('bad rows are named by their index, a future date among them, and good rows are kept', async () => {
    const { userId, author, postId, other, missing, id, erased } = freshIds();
    await world.api.admin.eraseUser({ userId: erased });
    const nextYear = timestampFromMs(Date.now() + 365 * 86_400_000);
    const comment = { id, userId, postId, text: 'text', createTime: at(1) };
    const rows = [
      [fact('like', { userId: erased, postId })],
      [fact('like', { userId, postId: missing }), 'post_id'],
      [removal('like', { userId, postId: missing }, at(1)), 'post_id'],
      [post(postId, author)],
      [{}, 'fact is required'],
      [post(other, author, nextYear), 'create_time is in the future'],
      [post(postId, userId), 'another author'],
      [fact('repost', { userId, postId }, nextYear), 'time is in the future'],
      [fact('repost', { userId, postId }), 'time is required'],
      [fact('like', { userId, postId })],
      [removal('like', { userId, postId }), 'time is required'],
      [fact('follow', { userId, targetId: userId }), 'themselves'],
      [fact('mute', { userId: '', targetId: userId }), 'user_id is required'],
      [fact('comment', { ...comment, text: '' }), 'text is required'],
      [fact('comment', comment)],
      [fact('comment', { ...comment, userId: author }), 'another comment'],
      [removal('erasedAccount', { userId: erased }, at(1)), 'cannot undo'],
    ];
    const rejected = rows.flatMap(([, reason], index) =>
      reason ? [{ index, reason: expect.stringContaining(reason) }] : [],
    );
    expect(await load(...rows.map(([record]) => record))).toMatchObject({ added: 3, unchanged: 1, rejected });
    await world.settle();
    expect((await itemOf('', postId)).counts).toMatchObject({ likes: 1, comments: 1, reposts: 0 });
    expect(await world.api.walk(author)).toEqual([postId]);
  });

  test('indexes hold throughout the largest batch, and a larger one is refused', async () => {
    const { userId, postId, missing } = freshIds();
    await load(post(postId, userId));
    const records = Array.from({ length: 2000 }, (_, index) =>
      fact('like', { userId, postId: index % 999 === 0 ? missing : postId }, at(index)),
    );
    expect((await load(...records)).rejected.map(({ index }) => index)).toEqual([0, 999, 1998]);
    expect(await refusalOf(load(...records, records[0]))).toMatchObject({
      reason: 'FIELD_TOO_LARGE',
      field: 'records',
    });
  });

  test('an edit that says nothing of status and visibility publishes nothing', async () => {
    const { author, id } = freshIds();
    await load(post(id, author));
    await world.api.publish.updatePost({ authorId: author, postId: id, visibility: Visibility.PRIVATE });
    await world.api.admin.setPostStatus({ postId: id, status: PostStatus.HIDDEN });
    const edit = { id, authorId: author, createTime: at(0), text: 'mended' };
    expect(await load(fact('post', edit, timestampFromMs(Date.now() + 1000)))).toMatchObject({ added: 1 });
    expect(await itemOf(author, id)).toBeUndefined();
    await world.api.admin.setPostStatus({ postId: id, status: PostStatus.PUBLISHED });
    expect((await itemOf(author, id)).post).toMatchObject({ text: 'mended', visibility: Visibility.PRIVATE });
  });

  test('a list that is removed and made again has none of its old members', async () => {
    const { userId, old, fresh } = freshIds();
    const list = { userId, listId: 'list' };
    await load(fact('list', list, at(1)), fact('listMember', { ...list, memberId: old }, at(2)));
    await load(
      removal('list', list, at(3)),
      fact('list', list, at(4)),
      fact('listMember', { ...list, memberId: fresh }, at(5)),
    );
    expect((await world.api.graph.listListMembers(list)).users.map((user) => user.userId)).toEqual([fresh]);
  });
});
