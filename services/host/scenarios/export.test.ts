// Test projects: embedded, cluster
import { toJsonString } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { describe, expect, test } from 'vitest';
import { RecordSchema } from '../../../gen/feedmesh/v1/record_pb.ts';
import { ROWS_A_STEP } from '../../platform/sections.ts';
import { walkPages } from '../testing/api.ts';
import { DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { refusalOf } from '../testing/refusal.ts';
import { useWorld } from '../testing/world.ts';

const exportRecords = async (api, scope) =>
  (await walkPages((pageToken) => api.admin.export({ ...scope, pageToken }))).flatMap(({ records }) => records);
const toSortedLines = (records) => records.map((record) => toJsonString(RecordSchema, record)).sort();

describe.each(DEPLOYMENTS)('export, %s', (kind) => {
  const source = useWorld(kind);
  const destination = useWorld('embedded');

  test.each(['everyone', 'one user'])('deletions survive an export of %s and an import', async (scope) => {
    const { author, other, postId, unusedId, liveId } = freshIds();
    const { api } = source;
    await api.post(author, { postId });
    await api.post(author, { postId: liveId });
    const generatedId = await api.post(author, { requestId: 'request' });
    for (const id of [postId, generatedId, unusedId]) await api.publish.deletePost({ authorId: author, postId: id });
    const commentRequest = { userId: author, postId: liveId, text: 'Deleted', requestId: 'request' };
    const { comment } = await api.interaction.createComment(commentRequest);
    await api.interaction.deleteComment({ userId: author, commentId: comment.id });

    const records = await exportRecords(api, scope === 'everyone' ? { everyone: true } : { userId: author });
    expect((await destination.api.admin.import({ records })).outcome.rejected).toEqual([]);

    const copy = destination.api;
    expect(toSortedLines(await exportRecords(copy, { userId: author }))).toEqual(
      toSortedLines(await exportRecords(api, { userId: author })),
    );
    for (const retry of [{ postId }, { requestId: 'request' }, { postId: unusedId }])
      expect(await refusalOf(copy.post(author, retry))).toMatchObject({ reason: 'POST_DELETED' });
    expect(await refusalOf(copy.interaction.createComment(commentRequest))).toMatchObject({
      reason: 'COMMENT_NOT_FOUND',
    });
    expect(await refusalOf(copy.post(other, { postId }))).toMatchObject({ reason: 'POST_ID_TAKEN' });
    expect(await copy.post(other, { postId: unusedId })).toBe(unusedId);
  });

  test("deletions by an erased user, or of an id that another author then used, aren't exported", async () => {
    const { erased, first, second, postId } = freshIds();
    const { api } = source;
    await api.publish.deletePost({ authorId: erased, postId: await api.post(erased) });
    await api.admin.eraseUser({ userId: erased });
    await api.publish.deletePost({ authorId: first, postId });
    await api.post(second, { postId });
    const authorIds = (await exportRecords(api, { everyone: true })).map(({ fact }) => fact.value.authorId);
    expect(authorIds.filter((id) => [erased, first, second].includes(id))).toEqual([second]);
  });

  test('no record is repeated or lost at a page boundary', async () => {
    const { owner, postId } = freshIds();
    const time = timestampFromMs(Date.UTC(2024, 0, 31));
    const userIds = Array.from({ length: ROWS_A_STEP + 1 }, (_, index) => `${owner}-${index}`);
    const records = [
      { fact: { case: 'post', value: { id: postId, authorId: owner, createTime: time } } },
      ...userIds.flatMap((id) => [
        { fact: { case: 'profile', value: { userId: id, name: 'Name' } }, time },
        { fact: { case: 'mute', value: { userId: owner, targetId: id } }, time },
        { fact: { case: 'follow', value: { userId: owner, targetId: id } }, time },
        { fact: { case: 'like', value: { userId: id, postId } }, time },
        { fact: { case: 'comment', value: { id, userId: owner, postId, text: 'Text', createTime: time } } },
        { fact: { case: 'post', value: { id, authorId: owner } }, removed: true },
      ]),
    ];
    expect((await source.api.admin.import({ records })).outcome.added).toBe(records.length);

    const toKeys = (some) =>
      some
        .map(({ fact }) => `${fact.case} ${fact.value.id ?? fact.value.targetId ?? fact.value.userId}`)
        .filter((key) => key.includes(`${owner}-`))
        .sort();
    const ownerRecords = records.filter(({ fact }) => fact.case !== 'profile' && fact.case !== 'like');
    expect(toKeys(await exportRecords(source.api, { everyone: true }))).toEqual(toKeys(records));
    expect(toKeys(await exportRecords(source.api, { userId: owner }))).toEqual(toKeys(ownerRecords));
  });
});
