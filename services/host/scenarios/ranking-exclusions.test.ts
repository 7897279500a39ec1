// Test projects: embedded, cluster

import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { timestampNow } from '@bufbuild/protobuf/wkt';
import { afterAll, describe, expect, test, vi } from 'vitest';
import { AccountStatus } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { PostStatus, Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { Exclusions } from '../../interaction/exclusions.ts';
import { BulkQueue, Topic } from '../../model/events.ts';
import { NO_BYTES } from '../../platform/bytes.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { useWorld } from '../testing/world.ts';

const COUNT_NAMES = ['likes', 'comments', 'reposts', 'bookmarks', 'views', 'completions'];
const { ACTIVE, SUSPENDED } = AccountStatus;

const profileDirectory = mkdtempSync(join(tmpdir(), 'feedmesh-profiles-'));
const profilePath = join(profileDirectory, 'profiles.json');
const terms = Object.fromEntries([...COUNT_NAMES, 'engaged_followees', 'author_posts'].map((name) => [name, name]));
// The live board's heat fades after an hour ends, so this term only says whether there is any.
writeFileSync(profilePath, JSON.stringify({ inputs: { ...terms, hasHeat: 'heat > 0.0 ? 1.0 : 0.0' } }));
afterAll(() => rmSync(profileDirectory, { recursive: true }));

/** The ranking inputs of a post after `userCount` users have each called `reactInEveryWay`. */
const getExpectedInputs = (userCount: number) => ({
  ...Object.fromEntries(COUNT_NAMES.map((name) => [name, name === 'comments' ? 2 * userCount : userCount])),
  hasHeat: Math.sign(userCount),
});

describe.each(DEPLOYMENTS)('reactions that count for neither heat nor rank, %s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_RANKING_PROFILES: profilePath, FEEDMESH_BOARD_REFRESH_MS: '100' });
  const setStatus = (userId, status) => world.api.admin.setAccountStatus({ userId, status });

  async function reactInEveryWay(userId, postId) {
    const { interaction, publish } = world.api;
    const [reaction, comment] = [
      { userId, postId },
      { userId, postId, text: 'text' },
    ];
    await Promise.all([
      ...[interaction.like, interaction.bookmark, publish.repost].map((react) => react(reaction)),
      interaction.recordView({ ...reaction, completed: true }),
      ...[comment, comment].map((request) => interaction.createComment(request)),
    ]);
  }

  async function expectInputs(postId, expected, userId = 'reader') {
    await world.api.settle();
    const getInputs = async () =>
      (await world.api.ranking.rank({ userId, profile: 'inputs', postIds: [postId], onlyGiven: true })).posts[0].score
        .terms;
    await expect.poll(getInputs).toMatchObject(expected);
  }

  test('author_posts counts only the posts and reposts that the reader may see', async () => {
    const { api } = world;
    const { author, reader, otherAuthor, blocked } = freshIds();
    await api.follow(reader, author);
    const [postId, hiddenId] = await api.postMany(author, 2);
    await api.admin.setPostStatus({ postId: hiddenId, status: PostStatus.HIDDEN });
    for (const fields of [{ visibility: Visibility.PRIVATE }, { inReview: true }])
      await api.publish.createPost({ authorId: author, text: 'text', ...fields });
    for (const user of [otherAuthor, blocked])
      await api.publish.repost({ userId: author, postId: await api.post(user) });
    await api.graph.block({ userId: reader, targetId: blocked });
    await expectInputs(postId, { author_posts: 2 }, reader);
  });

  test("an author's own reactions stay in the public counts only", async () => {
    const { api } = world;
    const { author, fan, reader } = freshIds();
    await api.follow(reader, author);
    const [postId, controlId] = await api.postMany(author, 2);
    await reactInEveryWay(author, postId);
    await api.settle();
    // A board that has the control post was made after the author's reactions reached Ranking.
    await reactInEveryWay(fan, controlId);
    await expectInputs(controlId, getExpectedInputs(1));
    await expectInputs(postId, { ...getExpectedInputs(0), engaged_followees: 0 }, reader);
    expect((await api.publish.getPost({ postId })).item.counts).toMatchObject({ likes: 1, comments: 2, views: 1 });

    await reactInEveryWay(fan, postId);
    await api.interaction.unlike({ userId: author, postId });
    await expectInputs(postId, getExpectedInputs(1));
  });

  test('a suspension removes earlier reactions, a reinstatement restores them, and an erasure removes them once', async () => {
    const { api } = world;
    const { author, fan, bot } = freshIds();
    const postId = await api.post(author);
    await Promise.all([fan, bot].map((userId) => reactInEveryWay(userId, postId)));
    await expectInputs(postId, getExpectedInputs(2));
    await Promise.all([fan, bot].map((userId) => setStatus(userId, SUSPENDED)));
    await expectInputs(postId, getExpectedInputs(0));
    await api.interaction.unlike({ userId: fan, postId });
    await setStatus(fan, ACTIVE);
    await expectInputs(postId, { ...getExpectedInputs(1), likes: 0 });
    await api.admin.eraseUser({ userId: bot });
    await api.interaction.like({ userId: fan, postId });
    await expectInputs(postId, getExpectedInputs(1));
  });

  test('imported reactions and imported suspensions are covered, also when the bus loses the job', async () => {
    const { api, stores } = world;
    const { author, fan, bot } = freshIds();
    const postId = await api.post(author);
    const importFacts = (name, values) =>
      api.admin.import({ records: values.map((value) => ({ fact: { case: name, value }, time: timestampNow() })) });
    await importFacts(
      'like',
      [author, fan, bot].map((userId) => ({ userId, postId })),
    );
    await expectInputs(postId, { likes: 2 });
    let attemptCount = 0;
    fail(stores.bus, 'publish', (queue) => queue === BulkQueue.statusChanges && attemptCount++ === 0);
    await importFacts('suspendedAccount', [{ userId: fan }, { userId: bot }]);
    await expectInputs(postId, { likes: 0 });
  });

  test.each([
    [
      'putVersions',
      (stores) => stores.interactions.exclusions,
      (finishJob) => expect.poll(() => finishJob).toHaveBeenCalledWith(Topic.marks, expect.anything()),
    ],
    // WaitForDelivery runs the replica's consumer without the lease, which the held one has.
    [
      'addEngagements',
      (stores) => stores.rankings,
      () => world.replica({ roles: world.storage.settings.roles.filter((role) => role !== 'fanout') }).settle(),
    ],
  ])(
    'a worker that read a suspension and calls %s after the reinstatement corrects it',
    async (method, getStore, waitForReinstatement) => {
      const { api, stores } = world;
      const { author, fan } = freshIds();
      const postId = await api.post(author);
      await reactInEveryWay(fan, postId);
      await api.settle();
      const staleWrite = hold(getStore(stores), method, { when: (rows) => rows.length > 0 });
      const finishJob = vi.spyOn(stores.journal, 'finishJob');
      await setStatus(fan, SUSPENDED);
      await staleWrite.reached;
      await setStatus(fan, ACTIVE);
      await waitForReinstatement(finishJob);
      staleWrite.release();
      await expectInputs(postId, getExpectedInputs(1));
    },
  );

  test('a reaction that is removed after a reinstatement is no longer subtracted, without the scan', async () => {
    const { api } = world;
    const { author, fan, other } = freshIds();
    const postId = await api.post(author);
    await Promise.all([fan, other].map((userId) => api.interaction.like({ userId, postId })));
    await setStatus(fan, SUSPENDED);
    await expectInputs(postId, { likes: 1 });
    vi.spyOn(Exclusions.prototype, 'recordStatusChange').mockResolvedValue();
    await setStatus(fan, ACTIVE);
    await api.interaction.unlike({ userId: fan, postId });
    await api.interaction.bookmark({ userId: other, postId });
    await expectInputs(postId, { likes: 1, bookmarks: 1 });
  });

  test('the backfill excludes reactions that were stored without exclusions', async () => {
    const { api, stores } = world;
    const { author, bot } = freshIds();
    const postId = await api.post(author);
    const spies = [
      vi.spyOn(Exclusions.prototype, 'recordWrites').mockResolvedValue(),
      vi.spyOn(Exclusions.prototype, 'recordStatusChange').mockResolvedValue(),
      vi.spyOn(Exclusions.prototype, 'requestHeatUpdate').mockResolvedValue(),
    ];
    await Promise.all([author, bot].map((userId) => reactInEveryWay(userId, postId)));
    await api.settle();
    await setStatus(bot, SUSPENDED);
    await expectInputs(postId, getExpectedInputs(2));
    for (const spy of spies) spy.mockRestore();

    vi.spyOn(stores.interactions.backfill, 'getCursor').mockResolvedValue(undefined);
    const putCursor = vi.spyOn(stores.interactions.backfill, 'putCursor');
    world.replica();
    await expect.poll(() => putCursor).toHaveBeenCalledWith(NO_BYTES);
    await expectInputs(postId, getExpectedInputs(0));
  });
});
