// Test projects: embedded, cluster
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { describe, expect, test, vi } from 'vitest';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import { Visibility } from '../../gen/feedmesh/v1/post_pb.ts';
import { walkPages } from '../host/testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../host/testing/deployment.ts';
import { fail, hold } from '../host/testing/hold.ts';
import { refusalOf } from '../host/testing/refusal.ts';
import { useWorld } from '../host/testing/world.ts';
import { NO_BYTES } from '../platform/bytes.ts';
import { Index, Source } from './reaction-edges.ts';

const LIMIT = 24;

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const world = useWorld(kind, { FEEDMESH_MAX_TEXT_BYTES: String(LIMIT), FEEDMESH_SEGMENT_SIZE: '2' });

  async function newDraft(postFields = {}) {
    const { userId, author } = freshIds();
    const draft = { userId, postId: await world.api.post(author, postFields), text: 'text' };
    return { author, draft, request: { ...draft, requestId: 'r' } };
  }
  const create = async (draft, api = world.api) => (await api.interaction.createComment(draft)).comment;
  const remove = (userId, { id }) => world.api.interaction.deleteComment({ userId, commentId: id });
  async function list(query, api = world.api) {
    const pages = await walkPages((pageToken) => api.interaction.listComments({ ...query, pageToken }));
    return pages.flatMap(({ comments }) => comments);
  }
  /** The listing and the count agree, once all is quiet. */
  async function expectComments({ postId }, comments) {
    await world.settle();
    expect((await list({ postId })).map(({ id }) => id).sort()).toEqual(comments.map(({ id }) => id).sort());
    expect((await world.api.publish.getPost({ postId })).item.counts.comments).toBe(comments.length);
  }
  /** Each is counted before the next, so that they fill several segments, and in a millisecond of its own. */
  async function createInOrder(drafts) {
    const comments = [];
    for (const draft of drafts) {
      comments.unshift(await create(draft));
      await world.settle();
    }
    return comments;
  }

  test('comments and replies page newest first, and a reply outlives its parent', async () => {
    const { draft } = await newDraft();
    const { postId } = draft;
    const [other, parent] = await createInOrder([draft, draft]);
    const reply = { ...draft, parentId: parent.id };
    const replies = await createInOrder([reply, reply, reply]);
    const top = [other, { ...parent, replyCount: 3 }];
    for (const pageSize of [1, 2, 20]) {
      expect(await list({ postId, pageSize })).toEqual([...replies, ...top]);
      expect(await list({ postId, pageSize, parentId: parent.id })).toEqual(replies);
      expect(await list({ postId, pageSize, excludeReplies: true })).toEqual(top);
    }
    await remove(draft.userId, replies.pop());
    expect((await list({ postId })).at(-1).replyCount).toBe(2);
    await remove(draft.userId, parent);
    expect(await list({ postId, parentId: parent.id })).toEqual(replies);
    await expectComments(draft, [...replies, other]);
  });

  test('comments that arrive or vanish during a walk cause no repeat and no skip', async () => {
    const { draft } = await newDraft();
    const comments = await createInOrder(Array(7).fill(draft));
    const pages = await walkPages(async (pageToken) => {
      const page = await world.api.interaction.listComments({ postId: draft.postId, pageSize: 2, pageToken });
      await create(draft);
      await remove(draft.userId, page.comments.at(-1));
      return page;
    });
    expect(pages.flatMap((page) => page.comments)).toEqual(comments);
  });

  test('a parent that is unknown, deleted, blocked or under another post is not found', async () => {
    const { draft } = await newDraft();
    const { blocker } = freshIds();
    const deleted = await create(draft);
    await remove(draft.userId, deleted);
    const blocked = await create({ ...draft, userId: blocker });
    await world.api.graph.block({ userId: blocker, targetId: draft.userId });
    const elsewhere = await create((await newDraft()).draft);
    for (const parentId of ['unknown', deleted.id, blocked.id, elsewhere.id])
      expect(await refusalOf(create({ ...draft, parentId }))).toMatchObject({
        reason: 'COMMENT_NOT_FOUND',
        field: 'parent_id',
      });
    await expectComments(draft, [blocked]);
  });

  test('replies under a private post cannot be reached through a public one, nor told to exist', async () => {
    const { author, draft } = await newDraft({ visibility: Visibility.PRIVATE });
    const parent = await create({ ...draft, userId: author });
    await create({ ...draft, userId: author, parentId: parent.id });
    const { draft: open } = await newDraft();
    expect(await list({ viewerId: open.userId, postId: open.postId, parentId: parent.id })).toEqual([]);
    expect(await refusalOf(remove(open.userId, parent))).toEqual(
      await refusalOf(remove(open.userId, { id: 'unknown' })),
    );
  });

  test("only its author and the post's may delete a comment, and its text is not kept", async () => {
    const { author, draft } = await newDraft();
    const { stranger } = freshIds();
    const comments = [await create(draft), await create(draft)];
    expect((await refusalOf(remove(stranger, comments[0]))).reason).toBe('NOT_AUTHOR');
    await expectComments(draft, comments);
    await remove(author, comments[0]);
    await remove(draft.userId, comments[1]);
    await expectComments(draft, []);
    const stored = await world.stores.interactions.comments.get(comments.map(({ id }) => id));
    expect(stored.filter((record) => record?.text)).toEqual([]);
  });

  describe('threads', () => {
    /** The whole tree as a client reads it: `[text, ...replies]`, with '?' for a placeholder. */
    async function readTree(query, parentId = '', api = world.api) {
      const comments = await list({ ...query, parentId, excludeReplies: !parentId, pageSize: 2 }, api);
      return Promise.all(
        comments.map(async ({ id, text, isPlaceholder, replyCount }) => [
          isPlaceholder ? '?' : text,
          ...(replyCount > 0 ? await readTree(query, id, api) : []),
        ]),
      );
    }
    /** Each draft replies to the one before it. */
    async function createChain(...drafts) {
      const chain = [];
      for (const draft of drafts) chain.push(await create({ ...draft, parentId: chain.at(-1)?.id }));
      return chain;
    }
    const importComments = (comments) =>
      world.api.admin.import({
        records: comments.map(({ ageMs, ...value }) => ({
          fact: { case: 'comment', value: { ...value, createTime: timestampFromMs(Date.now() - ageMs) } },
        })),
      });
    const removals = {
      deleted: ({ userId, comments }) => Promise.all(comments.map((comment) => remove(userId, comment))),
      blocked: ({ userId, viewerId }) => world.api.graph.block({ userId: viewerId, targetId: userId }),
      suspended: ({ userId }) => world.api.admin.setAccountStatus({ userId, status: AccountStatus.SUSPENDED }),
      erased: ({ userId }) => world.api.admin.eraseUser({ userId }).then(world.settle),
    };

    test.each(Object.keys(removals))('a %s comment is a placeholder only above a visible reply', async (name) => {
      const { draft } = await newDraft();
      const { postId } = draft;
      const { userId, viewerId } = freshIds();
      await world.api.graph.updateProfile({ userId, name: 'secret' });
      const hidden = { postId, userId, text: 'secret' };
      const [top, second, third, fourth, leaf] = await createChain(hidden, hidden, draft, hidden, draft);
      const comments = [top, second, fourth, ...(await createChain(hidden, hidden))];
      await removals[name]({ userId, viewerId, comments });

      expect(await readTree({ postId, viewerId })).toEqual([['?', ['?', ['text', ['?', ['text']]]]]]);
      const blankFields = { userId: '', text: '', parentId: '' };
      expect(await list({ postId, viewerId, excludeReplies: true })).toEqual([
        { $typeName: top.$typeName, id: top.id, postId, ...blankFields, replyCount: 1, isPlaceholder: true },
      ]);
      expect((await list({ postId, viewerId })).map(({ id }) => id).sort()).toEqual([third.id, leaf.id].sort());
      await remove(draft.userId, third);
      expect(await readTree({ postId, viewerId })).toEqual([['?', ['?', ['?', ['?', ['text']]]]]]);
      await remove(draft.userId, leaf);
      expect(await readTree({ postId, viewerId })).toEqual([]);
    });

    test('a reply that is stored after its parent was deleted is reachable', async () => {
      const { draft } = await newDraft();
      const chain = await createChain(draft, draft);
      const held = hold(world.stores.interactions.comments, 'put');
      const reply = create({ ...draft, parentId: chain[1].id });
      await held.reached;
      for (const comment of chain.toReversed()) await remove(draft.userId, comment);
      held.release();
      await reply;
      expect(await readTree({ postId: draft.postId })).toEqual([['?', ['?', ['text']]]]);
    });

    test('an imported reply has a placeholder until its parent is imported', async () => {
      const { draft } = await newDraft();
      const { parentId, first, second } = freshIds();
      await importComments([first, second].map((id) => ({ ...draft, id, parentId, ageMs: 1000 })));
      expect(await readTree({ postId: draft.postId })).toEqual([['?', ['text'], ['text']]]);
      await importComments([{ ...draft, id: parentId, text: 'parent', ageMs: 2000 }]);
      expect(await readTree({ postId: draft.postId })).toEqual([['parent', ['text'], ['text']]]);
    });

    test('a top-level page loads no replies', async () => {
      const { draft } = await newDraft();
      const parent = await create(draft);
      await Promise.all(Array.from({ length: 10 }, () => create({ ...draft, parentId: parent.id })));
      await world.settle();
      const get = vi.spyOn(world.stores.interactions.comments, 'get');
      expect(await list({ postId: draft.postId, excludeReplies: true })).toMatchObject([{ replyCount: 10 }]);
      expect(get.mock.calls.flat(2)).toEqual([parent.id]);
    });

    test('comments stored without the thread index are listed before and after the backfill', async () => {
      const { backfill, reactions, comments } = world.stores.interactions;
      const addIncoming = reactions.addIncoming;
      const isThreadIndexRow = ({ targetId, sourceId }) =>
        targetId.startsWith(Index.topLevel) || sourceId.startsWith(Source.placeholder);
      const spy = vi.spyOn(reactions, 'addIncoming');
      spy.mockImplementation((rows) => addIncoming(rows.filter((row) => !isThreadIndexRow(row))));
      async function createUnindexedThreads() {
        const { draft } = await newDraft();
        const [erased] = await createChain(draft, { ...draft, text: 'orphan' });
        const [, deleted] = await createChain(draft, draft, draft);
        for (const comment of [erased, deleted]) await remove(draft.userId, comment);
        await comments.remove(erased.id);
        return { postId: draft.postId };
      }
      const [readEarly, readLate] = await Promise.all([createUnindexedThreads(), createUnindexedThreads()]);
      await world.settle();
      spy.mockRestore();
      expect(await readTree(readLate)).toEqual([]);

      const expected = [
        ['text', ['?', ['text']]],
        ['?', ['orphan']],
      ];
      vi.spyOn(backfill, 'getCursor').mockResolvedValue(undefined);
      const scan = hold(world.stores.leases, 'take', { all: true, when: (name) => name === 'reaction_backfill' });
      expect(await readTree(readEarly, '', world.replica())).toEqual(expected);
      const putCursor = vi.spyOn(backfill, 'putCursor');
      scan.release();
      await expect.poll(() => putCursor).toHaveBeenCalledWith(NO_BYTES);
      expect(await readTree(readLate)).toEqual(expected);
    });
  });

  describe('a retry does not comment twice', () => {
    test('and returns the first attempt, while another user or post has request ids of its own', async () => {
      const { author, draft, request } = await newDraft();
      const first = await create(request);
      expect(await create({ ...request, text: 'other' }, world.replica())).toEqual(first);
      const byAuthor = await create({ ...request, userId: author });
      const elsewhere = await create({ ...request, postId: await world.api.post(author) });
      await expectComments(draft, [first, byAuthor]);
      await expectComments(elsewhere, [elsewhere]);
    });

    test('when five attempts stall together on two replicas', async () => {
      const { draft } = await newDraft();
      const parent = await create(draft);
      const request = { ...draft, requestId: 'r', parentId: parent.id };
      const apis = [world.api, world.replica()];
      let stalled = 0;
      const stall = hold(world.stores.interactions.comments, 'put', { all: true, when: () => ++stalled });
      const attempts = Array.from({ length: 5 }, (_, index) => create(request, apis[index % 2]));
      await vi.waitUntil(() => stalled >= 5, { timeout: 15_000 });
      stall.release();
      const replies = [...(await Promise.all(attempts)), await create(request)];
      expect(new Set(replies.map(({ id }) => id)).size).toBe(1);
      await expectComments(draft, [parent, replies[0]]);
      expect(await list({ postId: draft.postId, excludeReplies: true })).toMatchObject([{ replyCount: 1 }]);
    });

    test.each([
      ['comments', 'put'],
      ['reactions', 'addIncoming'],
      ['reactions', 'addOutgoing'],
    ])('when the first attempt died at %s.%s, and the relay completes that too', async (store, step) => {
      const { draft, request } = await newDraft();
      const mend = fail(world.stores.interactions[store], step);
      await expect(create(request)).rejects.toThrow('unavailable');
      mend();
      const comment = await create(request);
      expect(await list({ postId: draft.postId })).toMatchObject([{ id: comment.id }]);
      await expectComments(draft, [comment]);
    });
  });

  describe('a deleted comment is never revived', () => {
    test('by a later retry', async () => {
      const { author, draft, request } = await newDraft();
      await remove(author, await create(request));
      expect(await refusalOf(create(request))).toMatchObject({ reason: 'COMMENT_NOT_FOUND', field: 'request_id' });
      await expectComments(draft, []);
    });

    test.each([
      ['comments', 'get', 'after'],
      ['comments', 'put', 'before'],
      ['reactions', 'addIncoming', 'before'],
      ['reactions', 'addOutgoing', 'before'],
    ])('by an attempt that the delete overtook at %s.%s', async (store, step, at) => {
      const { author, draft, request } = await newDraft();
      const held = hold(world.stores.interactions[store], step, { at });
      const slow = create(request, world.replica());
      await held.reached;
      const comment = await create(request);
      await remove(author, comment);
      held.release();
      await slow;
      expect(await list({ postId: draft.postId })).toEqual([]);
      await expectComments(draft, []);
      expect(await world.stores.interactions.comments.get([comment.id])).toMatchObject([{ text: '' }]);
    });

    test('by the relay, completing an attempt that died', async () => {
      const { author, draft, request } = await newDraft();
      const mend = fail(world.stores.interactions.comments, 'put');
      await expect(create(request)).rejects.toThrow('unavailable');
      mend();
      const comment = await create(request);
      await remove(author, comment);
      await expectComments(draft, []);
      expect(await world.stores.interactions.comments.get([comment.id])).toMatchObject([{ text: '' }]);
    });
  });

  describe('text', () => {
    test('length limits count bytes, and the refusal names the limit', async () => {
      const { draft } = await newDraft();
      const full = '😀'.repeat(LIMIT / 4);
      const comment = await create({ ...draft, text: full });
      for (const text of [`${full}a`, '👨‍👩‍👧‍👦'])
        expect(await refusalOf(create({ ...draft, text }))).toMatchObject({
          code: 'InvalidArgument',
          field: 'text',
          message: expect.stringContaining(`the limit is ${LIMIT} bytes`),
        });
      expect(await list({ postId: draft.postId })).toMatchObject([{ id: comment.id, text: full }]);
    });

    test('control characters are kept exactly, and empty or broken text is refused with no side effect', async () => {
      const { draft } = await newDraft();
      for (const text of ['', 'a\ud800'])
        expect(await refusalOf(create({ ...draft, text, requestId: 'r' }))).toMatchObject({
          reason: 'INVALID_FIELD',
          field: 'text',
        });
      const odd = { userId: `${draft.userId}\0é`, text: '\0a\u0010\r\n' };
      const comment = await create({ ...draft, ...odd, requestId: 'r' });
      expect(await list({ postId: draft.postId })).toMatchObject([odd]);
      await expectComments(draft, [comment]);
    });
  });
});
