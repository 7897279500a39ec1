// Test projects: release
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { runFeedmesh } from '../../scripts/launch.ts';
import { idsOf } from '../host/testing/api.ts';
import { createStorageForTest, DEPLOYMENTS } from '../host/testing/deployment.ts';
import { launchForTest } from '../host/testing/launched.ts';
import { observeCommunity } from './testing/community.ts';
import { readFixture, readFixtureFile, toPlainJson } from './testing/upgrade/fixture.ts';
import { observeAfterPendingWork } from './testing/upgrade/observe.ts';
import { restoreCapture, restoreRows } from './testing/upgrade/restore.ts';

const createEmptyStorage = (kind) =>
  createStorageForTest(kind, { FEEDMESH_BOARD_REFRESH_MS: '100' }, { isMigrated: false });

async function upgrade(env) {
  expect(await runFeedmesh(['migrate'], env)).toMatchObject({ code: 0 });
  return (await launchForTest(env)).api;
}

/** The releases showed the followers-only post `inner` to the suspended user `spam`, who must no longer get it. */
function omitLeakedPost(community) {
  const omitPost = (items) => items.filter(({ post }) => post.id !== 'inner');
  const { spam } = community;
  return { ...community, spam: { ...spam, home: omitPost(spam.home), posts: omitPost(spam.posts) } };
}

// The fixture has the embedded file and the keyspace's rows after `fillCommunity`, and what `observeCommunity` saw.
describe('data stored by 0.1.0', () => {
  test.each(DEPLOYMENTS)('opens whole when %s, and takes what is new', async (kind) => {
    const { settings, env } = await createEmptyStorage(kind);
    const data = gunzipSync(await readFixtureFile('0.1.0', kind === 'cluster' ? 'keyspace.json.gz' : 'feedmesh.db.gz'));
    if (kind === 'cluster') await restoreRows(JSON.parse(data.toString()), settings);
    else await writeFile(join(settings.dataDir, 'feedmesh.db'), data);

    const api = await upgrade(env);
    expect(toPlainJson(await observeCommunity(api))).toMatchObject(
      omitLeakedPost(await readFixture('0.1.0', `${kind}-seen`)),
    );

    await api.interaction.like({ userId: 'newcomer', postId: 'odd' });
    await api.settle();
    await expect.poll(async () => idsOf(await api.ranking.getHotBoard({}))).toEqual(['odd']);
  });
});

// testing/upgrade/capture.ts wrote these: every table, unfinished journal entries and queued jobs.
describe.each(['bfe711d'])('data stored by %s', (release) => {
  test.each(DEPLOYMENTS)('opens whole when %s, and its pending work is completed', async (kind) => {
    const { settings, env } = await createEmptyStorage(kind);
    const fixture = await readFixture(release, kind);
    await restoreCapture[kind](fixture, settings);

    // The server's clock continues from the capture, so that nothing in the fixture has expired.
    const offsetMs = fixture.timeMs - Date.now();
    const shiftClock = `const { now } = Date; Date.now = () => now() + ${offsetMs};`;
    const api = await upgrade({
      ...env,
      NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(shiftClock)}`,
    });

    const actual = toPlainJson(await observeAfterPendingWork(api));
    expect(actual).toMatchObject({ ...fixture.expected, community: omitLeakedPost(fixture.expected.community) });
    expect(actual.home).toEqual(['interrupted', 'queued', 'half-delivered', 'pulled', 'delivered']);
    expect(actual.likers).toEqual(['interrupted', 'acknowledged']);
    expect(actual.followers).toEqual(expect.arrayContaining(['interrupted', 'acknowledged', 'imported']));
    expect((await api.admin.listDeadLetters({})).deadLetters).toEqual([]);
  });
});
