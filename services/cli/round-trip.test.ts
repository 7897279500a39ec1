// Test projects: cluster
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { RecordSchema } from '../../gen/feedmesh/v1/record_pb.ts';
import { runFeedmesh } from '../../scripts/launch.ts';
import { scratchDirectory } from '../../scripts/testing/scratch.ts';
import { runClientCommand, useLaunched } from '../host/testing/launched.ts';
import { AWKWARD_POSTS, fillCommunity, observeCommunity } from './testing/community.ts';

const embedded = useLaunched('embedded');
const cluster = useLaunched('cluster');
beforeAll(() => fillCommunity(embedded.api));

const run = (server, ...args) => runClientCommand(server, args);
const linesOf = (text) => text.split('\n').slice(0, -1).sort();
const factOf = (line) => Object.entries(JSON.parse(line)).find(([name]) => name !== 'time' && name !== 'removed');

async function exportLines(server, ...flags) {
  const { code, stdout, stderr } = await run(server, 'export', ...flags);
  const lines = linesOf(stdout);
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringMatching(`^records: ${lines.length} exported`) });
  return lines;
}

test('embedded moves to a cluster whole, and a second import changes nothing', async () => {
  const file = join(await scratchDirectory(), 'all.jsonl.gz');
  expect(await run(embedded, 'export', '--output', file)).toMatchObject({ code: 0, stdout: '' });
  const lines = linesOf(gunzipSync(await readFile(file)).toString());
  const everyFact = RecordSchema.oneofs[0].fields.map(({ name }) => name);
  expect(new Set(lines.map((line) => factOf(line)[0]))).toEqual(new Set(everyFact));

  const seen = await observeCommunity(embedded.api);
  expect(seen.bob.posts[0]).toMatchObject({
    counts: { comments: 3, reposts: 1, bookmarks: 2, views: 2, completions: 1 },
    viewer: { following: true, liked: true, bookmarked: true, reposted: true },
  });

  for (const [args, summary] of [
    [['records', file], `${lines.length} added, 0 unchanged`],
    [[file], `0 added, ${lines.length} unchanged`],
  ]) {
    expect(await run(cluster, 'import', ...args)).toEqual({
      code: 0,
      stdout: `records: ${summary}, 0 rejected\n`,
      stderr: '',
    });
    expect(await observeCommunity(cluster.api)).toEqual(seen);
    expect(await exportLines(cluster)).toEqual(lines);
  }
  for (const [postId, fields] of Object.entries(AWKWARD_POSTS)) {
    expect((await cluster.api.publish.getPost({ postId })).item.post).toMatchObject(fields);
  }
});

test('an export changes nothing in the server that it came from', async () => {
  const lines = await exportLines(embedded);
  const directory = await scratchDirectory({ all: lines.join('\n') });
  const { stdout } = await run(embedded, 'import', join(directory, 'all'));
  expect(stdout).toBe(`records: 0 added, ${lines.length} unchanged, 0 rejected\n`);
  expect(await exportLines(embedded)).toEqual(lines);
});

test("one user's export has all of that user's records, and no others", async () => {
  const everything = await exportLines(embedded);
  const ownerOf = ([, fact]) => fact.user_id ?? fact.author_id;
  for (const user of ['ann', 'bob']) {
    const own = everything.filter((line) => ownerOf(factOf(line)) === user);
    expect(own.length).toBeGreaterThan(10);
    expect(await exportLines(embedded, '--user', user)).toEqual(own);
  }
  expect(await exportLines(embedded, '--user', 'nobody')).toEqual([]);
  expect(await run(embedded, 'export', '--user', '')).toMatchObject({ code: 1, stdout: '' });
});

test('a failed export says why, and leaves no file', async () => {
  const directory = await scratchDirectory();
  const result = await run(embedded, 'export', '--api-key', 'wrong', '--output', join(directory, 'all'));
  expect(result).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(/^error: .*FEEDMESH_API_KEY.*\n$/) });
  expect(await readdir(directory)).toEqual([]);
});

test('likes are counted, never undo a newer unlike, and read the same from a dry run', async () => {
  const { api } = embedded;
  await api.post('writer', { postId: 'liked' });
  await api.interaction.like({ userId: 'fickle', postId: 'liked' });
  await api.interaction.unlike({ userId: 'fickle', postId: 'liked' });
  const csv = 'user,post,time\nfan,liked,2024-01-02\nfickle,liked,2024-01-02\nfan,missing,\nundated,liked,\n';
  const file = join(await scratchDirectory({ csv }), 'csv');
  expect(await run(embedded, 'import', 'likes', file)).toEqual({
    code: 0,
    stdout: 'likes: 2 added, 1 unchanged, 1 rejected\n',
    stderr: 'line 4: post_id is not that of a stored post\n',
  });
  await api.settle();
  expect((await api.publish.getPost({ viewerId: 'fan', postId: 'liked' })).item).toMatchObject({
    counts: { likes: 2 },
    viewer: { liked: true },
  });

  const { stdout: parsed } = await runFeedmesh(['import', 'likes', file, '--dry-run']);
  const again = await run(embedded, 'import', 'likes', join(await scratchDirectory({ parsed }), 'parsed'));
  expect(again.stdout).toBe('likes: 0 added, 3 unchanged, 1 rejected\n');
});
