import { setTimeout as sleep } from 'node:timers/promises';
import { toBinary } from '@bufbuild/protobuf';
import { Code, ConnectError } from '@connectrpc/connect';
import { expect, test } from 'vitest';
import { BulkLoadRequestSchema, ImportRequestSchema } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { follows } from './follows.ts';
import { likes } from './likes.ts';
import { posts } from './posts.ts';
import { records } from './records.ts';
import type { ImportKind } from './row-kind.ts';
import { createFakeAdmin, type FakeAdmin } from './testing/admin.ts';
import { type Reading, startReading } from './testing/read.ts';
import { upload } from './upload.ts';

const RETRY_DELAYS_MS = [1, 1, 1];
const POSTS_HEADER = 'author,time,text\n';

async function run(admin: FakeAdmin, kind: ImportKind, file: string): Promise<Reading> {
  const reading = startReading(kind, file);
  await upload(admin.client, kind, reading.batches, reading.report, RETRY_DELAYS_MS);
  return reading;
}

function failWith(code: Code): never {
  throw new ConnectError('no', code);
}

test('batches are full, share one load id, and map rejected rows to lines', async () => {
  const admin = createFakeAdmin();
  const { report, messages } = await run(admin, follows, `# graph\n${'1 2\n'.repeat(20_000)}\nbad\n3 4\n5 5\n`);
  expect(admin.requests.map((request) => request.follows.length)).toEqual([20_000, 2]);
  expect([...new Set(admin.requests.map((request) => request.loadId))]).toEqual(admin.finishedLoadIds);
  expect(messages).toEqual(['line 20003: expected 2 columns, found 1', 'line 20005: self-follow']);
  expect(report).toMatchObject({ added: 20_001, rejected: 2 });
});

test.each<[ImportKind, string, number]>([
  [follows, `${'é'.repeat(64)},${'é'.repeat(63)},2024-01-02T10:30:00.999Z\n`.repeat(8_000), 8_000],
  [posts, POSTS_HEADER + `ann,2024-01-02,${'é'.repeat(8_000)}\n`.repeat(120), 120],
])('requests stay under 900 KB %#', async (kind, file, rows) => {
  const admin = createFakeAdmin();
  expect((await run(admin, kind, file)).report.added).toBe(rows);
  const largest = Math.max(...admin.requests.map((request) => toBinary(BulkLoadRequestSchema, request).length));
  expect(largest).toBeLessThan(900_000);
  expect(largest).toBeGreaterThan(850_000);
});

test('the deepest custom that is let through can be decoded', async () => {
  const file = `{"author":"ann","time":"2024-01-02","custom":${'{"a":'.repeat(16)}1${'}'.repeat(16)}}`;
  expect((await run(createFakeAdmin(), posts, file)).report.added).toBe(1);
});

test.each<[ImportKind, string, number]>([
  [posts, POSTS_HEADER + 'ann,2024-01-02,hi\n'.repeat(8_001), 2],
  [records, '{"like":{"user_id":"ann","post_id":"p"}}\n'.repeat(8_001), 1],
])('batches in flight are limited, and records keep their order %#', async (kind, file, limit) => {
  let inFlight = 0;
  let most = 0;
  const admin = createFakeAdmin(async () => {
    most = Math.max(most, ++inFlight);
    await sleep(20);
    inFlight--;
  });
  await run(admin, kind, file);
  const batches = [...admin.requests.map((request) => request.posts), ...admin.imports.map((each) => each.records)];
  expect(batches.map((rows) => rows.length)).toEqual([2_000, 2_000, 2_000, 2_000, 1]);
  expect(most).toBe(limit);
});

test('records are one bulk load, in requests under 900 KB', async () => {
  const admin = createFakeAdmin();
  const { report } = await run(admin, records, `{"post":{"text":"${'é'.repeat(8_000)}"}}\n`.repeat(120));
  expect(report.added).toBe(120);
  expect(admin.imports.map(({ loadId }) => loadId)).toEqual(Array(3).fill(admin.finishedLoadIds[0]));
  const largest = Math.max(...admin.imports.map((request) => toBinary(ImportRequestSchema, request).length));
  expect(largest).toBeLessThan(900_000);
});

test('likes are no bulk load, since its end would rebuild every inbox', async () => {
  const admin = createFakeAdmin();
  await run(admin, likes, '1 2');
  expect(admin.imports).toMatchObject([{ loadId: '', records: [{ fact: { case: 'like' } }] }]);
  expect(admin.finishedLoadIds).toEqual([]);
});

test('passing faults are retried', async () => {
  const codes = [Code.Unavailable, Code.ResourceExhausted, Code.DeadlineExceeded];
  const admin = createFakeAdmin((callNumber) => {
    const code = codes[callNumber - 1];
    if (code) failWith(code);
  });
  expect((await run(admin, follows, '1 2')).report.added).toBe(1);
});

test('retries are bounded', async () => {
  const admin = createFakeAdmin(() => failWith(Code.Unavailable));
  await expect(run(admin, follows, '1 2')).rejects.toThrow(/FEEDMESH_URL is unreachable/);
  expect(admin.requests).toHaveLength(1 + RETRY_DELAYS_MS.length);
});

test('a wrong key stops the import at once, and the load is ended', async () => {
  const admin = createFakeAdmin(() => failWith(Code.Unauthenticated));
  await expect(run(admin, posts, POSTS_HEADER + 'ann,2024-01-02,hi\n'.repeat(10_000))).rejects.toThrow(/API_KEY/);
  expect(admin.requests.length).toBeLessThanOrEqual(2);
  expect(admin.finishedLoadIds).toHaveLength(1);
});

test('a failure in reading keeps the rows before it, and the load is ended', async () => {
  const admin = createFakeAdmin();
  await expect(run(admin, follows, '1,2,2024-01-02\n3,4,01/02/2024')).rejects.toThrow(/line 2/);
  expect(admin.requests.map((request) => request.follows.length)).toEqual([1]);
  expect(admin.finishedLoadIds).toHaveLength(1);
});

test('a load that sent nothing is not ended, since that would rebuild every inbox', async () => {
  const admin = createFakeAdmin();
  await run(admin, follows, 'from,to\nbad');
  expect(admin.finishedLoadIds).toEqual([]);
});
