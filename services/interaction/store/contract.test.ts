// Test projects: embedded, cluster
import { create } from '@bufbuild/protobuf';
import { describe, expect, test } from 'vitest';
import { CommentRecordSchema } from '../../../gen/feedmesh/internal/v1/records_pb.ts';
import { DEPLOYMENTS, freshIds } from '../../host/testing/deployment.ts';
import { useStores } from '../../host/testing/world.ts';
import { newKey } from '../../model/key.ts';

const STAMP = 1_700_000_000_000_000;
const comment = (id, text, step = 0) =>
  create(CommentRecordSchema, { id, text, userId: 'user', parentId: 'parent', stamp: STAMP + step });

describe.each(DEPLOYMENTS)('InteractionStore, %s', (kind) => {
  const context = useStores(kind);

  test('get answers each id in the order asked, and ids are compared exactly', async () => {
    const { comments } = context.stores.interactions;
    const ids = ['e', 'E', 'e\0', '\u00e9', 'e\u0301', '😀', ...Array.from({ length: 110 }, () => freshIds().id)];
    const commentOf = (id) => comment(id, `text of ${id}`);
    await Promise.all(ids.map((id) => comments.put(commentOf(id))));
    const asked = [...ids.toReversed(), 'e'];
    expect(await comments.get(['unknown', ...asked])).toEqual([undefined, ...asked.map(commentOf)]);
    expect(await comments.get([])).toEqual([]);
  });

  test('of two with text, one is kept whole', async () => {
    const { comments } = context.stores.interactions;
    const { id } = freshIds();
    const attempts = [comment(id, 'first'), comment(id, 'second', 1)];
    await Promise.all(attempts.map(comments.put));
    expect(attempts).toContainEqual((await comments.get([id]))[0]);
  });

  test.each(['text blank', 'blank text', 'text blank blank text'])(
    'a record without text wins over a newer one with text: %s',
    async (order) => {
      const { comments } = context.stores.interactions;
      const { id } = freshIds();
      const records = { text: comment(id, 'text', STAMP), blank: comment(id, '') };
      for (const step of order.split(' ')) await comments.put(records[step]);
      expect(await comments.get([id])).toEqual([records.blank]);
    },
  );

  test('anonymize replaces a record with or without text, and remove still removes it', async () => {
    const { comments } = context.stores.interactions;
    const { live, blanked } = freshIds();
    for (const record of [comment(live, 'text'), comment(blanked, '')]) {
      await comments.put(record);
      await comments.anonymize(record);
      expect(await comments.get([record.id])).toEqual([{ ...record, userId: '', text: '' }]);
      await comments.remove(record.id);
      expect(await comments.get([record.id])).toEqual([undefined]);
    }
  });

  test('exclusions keep the highest version, are counted by kind, and are removed with their post', async () => {
    const { exclusions } = context.stores.interactions;
    const [post, otherPost] = [newKey(), newKey()];
    const createRow = (byte, kindIndex, version) => ({ post, id: Buffer.alloc(16, byte), kindIndex, version });
    const rows = [createRow(0, 0, 3), createRow(64, 0, 1), createRow(1, 0, 2), createRow(2, 5, 1)];
    await Promise.all([...rows, { ...rows[0], post: otherPost }].map((row) => exclusions.putVersions([row])));
    await exclusions.putVersions([createRow(0, 0, 2), createRow(1, 0, 1)]);
    expect(await exclusions.getVersions([...rows, createRow(9, 0, 0)])).toEqual([3, 1, 2, 1, 0]);
    expect(await exclusions.getCounts([post])).toEqual([[2, 0, 0, 0, 0, 1]]);
    await exclusions.removePost(post);
    expect(await exclusions.getVersions(rows)).toEqual([0, 0, 0, 0]);
    expect((await exclusions.getCounts([post, otherPost])).map(String)).toEqual(['0,0,0,0,0,0', '1,0,0,0,0,0']);
  });

  test('the backfill cursor is unset at first, and an empty one is kept', async () => {
    const { backfill } = context.stores.interactions;
    expect(await backfill.getCursor()).toBeUndefined();
    for (const bytes of [[1, 2], []]) {
      await backfill.putCursor(Buffer.from(bytes));
      expect([...(await backfill.getCursor())]).toEqual(bytes);
    }
  });

  test('remove leaves no trace, of a blanked comment either, and its neighbour stays', async () => {
    const { comments } = context.stores.interactions;
    const { live, blanked, unknown, kept } = freshIds();
    await Promise.all([comment(live, 'text'), comment(blanked, ''), comment(kept, 'text')].map(comments.put));
    for (const id of [live, live, blanked, unknown]) await comments.remove(id);
    expect(await comments.get([live, blanked, kept])).toEqual([undefined, undefined, comment(kept, 'text')]);
  });
});
