// Test projects: embedded
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runFeedmesh } from '../../../scripts/launch.ts';
import { scratchDirectory } from '../../../scripts/testing/scratch.ts';
import { SetupError } from '../../platform/errors.ts';
import { loadProfiles } from './profiles.ts';

async function fileOf(content) {
  const file = join(await scratchDirectory(), 'profiles.json');
  if (content !== undefined) await writeFile(file, content);
  return file;
}

test('default and catch_up are shipped', () => {
  expect([...loadProfiles('').keys()]).toEqual(['default', 'catch_up']);
});

test('a file adds profiles and replaces shipped ones, also after a byte order mark', async () => {
  const given = { default: 'likes', mine: { a: 'custom.a', b: 'author_posts' } };
  const profiles = loadProfiles(await fileOf(`\ufeff${JSON.stringify(given)}`));
  expect([...profiles.keys()]).toEqual(['default', 'catch_up', 'mine']);
  expect(profiles.get('default')).toMatchObject({ terms: [{ name: 'score' }], usesAuthorPosts: false });
  expect(profiles.get('mine')).toMatchObject({ terms: [{ name: 'a' }, { name: 'b' }], usesAuthorPosts: true });
});

test.each([
  ['a missing file', undefined, /FEEDMESH_RANKING_PROFILES: .*ENOENT/],
  ['an empty file', '', /FEEDMESH_RANKING_PROFILES: .*JSON/],
  ['bytes that are no UTF-8', Buffer.from('{"\xff": "1"}', 'latin1'), /utf-8/i],
  ['a list', '["likes"]', /an object of profiles/],
  ['null', 'null', /an object of profiles/],
  ['an empty name', '{"": "likes"}', /profile "": a name/],
  ['a profile without terms', '{"mine": {}}', /profile "mine": it must be a formula/],
  ['a list of terms', '{"mine": ["likes"]}', /profile "mine": it must be a formula/],
  ['a bare number', '{"mine": {"a": 1}}', /profile "mine": term "a": .*in quotes/],
  ['a formula that gives no number', '{"default": "followed"}', /profile "default": term "score": .*bool/],
])('%s is refused, with its place', async (_, content, message) => {
  const file = await fileOf(content);
  for (const expected of [SetupError, file, message]) expect(() => loadProfiles(file)).toThrow(expected);
});

test.each([
  ['formula', '{"mine": {"fine": "likes", "broken": "1 + lieks"}}', /profile "mine": term "broken": .*lieks.*\^/s],
  ['file', '{"mine": "likes",}', /FEEDMESH_RANKING_PROFILES: .*position 17/],
])('a bad %s stops serve, which says where', async (_, content, message) => {
  const file = await fileOf(content);
  const { code, stderr } = await runFeedmesh(['serve'], {
    FEEDMESH_RANKING_PROFILES: file,
    FEEDMESH_DATA_DIR: await scratchDirectory(),
    FEEDMESH_GRPC_PORT: '0',
    FEEDMESH_HTTP_PORT: '0',
  });
  expect(code).toBeGreaterThan(0);
  expect(stderr).toContain(file);
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/^\s+at /m);
});
