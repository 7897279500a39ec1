// Test projects: release
import { describe, expect, onTestFinished, test } from 'vitest';
import { DeliveryMode } from '../gen/feedmesh/v1/admin_pb.ts';
import { Delivery } from '../gen/feedmesh/v1/operations_pb.ts';
import { Visibility } from '../gen/feedmesh/v1/post_pb.ts';
import { API_KEY, freshIds } from '../services/host/testing/deployment.ts';
import { PHONE, setHidden, useBrowser } from './testing/browser.ts';
import { button, enter, expectCount, expectFeed, expectText, isTooWide, panel, post, write } from './testing/screen.ts';
import { DOOMED_AUTHOR, READ_KEY, startMediaHost, useDemoServer } from './testing/server.ts';

const server = useDemoServer();
const openTab = useBrowser();

async function open({ as = '', key = API_KEY, viewport = undefined } = {}) {
  const page = await openTab(viewport);
  await page.goto(`${server.url}/#key=${key}`);
  if (as) {
    await enter(page, 'User to act as', as);
    await expectText(panel(page, 'Acting as')).toContain(`@${as}`);
    await page.getByText('Live', { exact: true }).waitFor();
  }
  return page;
}

async function openOperations(options = {}) {
  const page = await open(options);
  await page.getByRole('link', { name: 'Operations' }).click();
  return page;
}

describe('getting in', () => {
  test('the files are served under a strict policy, and no others are', async () => {
    const get = (path, init = {}) => fetch(server.url + path, { redirect: 'manual', ...init });
    const { headers } = await get('/console/');
    expect(headers.get('content-security-policy')).toMatch(
      /default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
    );
    expect(headers.get('content-encoding')).toBe('gzip');
    for (const [status, path, init] of [
      [302, '/console'],
      [304, '/console/', { headers: { 'if-none-match': headers.get('etag') } }],
      [200, '/console/console.js?v=1', { method: 'HEAD' }],
      [404, '/console/..%2Fconsole.js'],
      [404, '/console/constructor'],
      [405, '/console/', { method: 'POST' }],
    ]) {
      expect([path, (await get(path, init)).status]).toEqual([path, status]);
    }
  });

  test('a wrong key shows no data; the right one lasts until signing out, and never stays in the address', async () => {
    const page = await open({ key: 'wrong' });
    await expectText(page.getByRole('alert')).toBe('The server does not accept this API key.');
    expect(page.url()).toBe(`${server.url}/console/`);
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
    expect(await page.getByRole('article').count()).toBe(0);

    await enter(page, 'API key', API_KEY);
    await post(page, 'walking map').waitFor();
    await page.reload();
    await button(page, 'Sign out').click();
    await page.reload();
    await page.getByLabel('API key').waitFor();
  });

  test('a read key reads, and is told what it may not do', async () => {
    const page = await open({ key: READ_KEY });
    await button(post(page, 'walking map'), /^Like/).click();
    await expectText(page.getByRole('alert')).toBe('This needs an API key with the write right');
    await expectCount(page.getByRole('button', { name: /^Like/, pressed: true })).toBe(0);
  });
});

describe('playground', () => {
  test('the demo fills every panel, and each feed scrolls to its end', async () => {
    const page = await open();
    await expectText(post(page, 'courgettes')).toMatch(/Town Library reposted.*Community Garden @garden/);
    await expectCount(panel(page, 'Following').getByRole('listitem')).toBe(4);
    for (const text of ['5 unseen', ' and 3 others liked your post', 'Island Ferry mentioned you']) {
      await expectText(panel(page, 'Notifications')).toContain(text);
    }
    expect(await page.getByRole('article').count()).toBe(20);

    for (const [name, detail, atLeast] of [
      ['Home', /Live/, 27],
      ['Ranked', /Score \d/, 21],
      ['Hot', /Heat \d/, 10],
    ]) {
      await button(page, name).click();
      await expectText(panel(page, `${name} feed`)).toMatch(detail);
      await expect
        .poll(async () => {
          await page.evaluate(() => scrollTo(0, document.body.scrollHeight));
          return page.getByText('That is the whole feed.').count();
        })
        .toBe(1);
      const texts = await page.locator('.posts .text').allTextContents();
      expect(new Set(texts).size).toBe(texts.length);
      expect(texts.length).toBeGreaterThanOrEqual(atLeast);
    }
    await button(page, 'Act as Island Ferry').click();
    await expectText(panel(page, 'Acting as')).toContain('Island Ferry @ferry');
  });

  test('a user edits their profile, posts with a mention and a picture, asks why, and deletes', async () => {
    const { author, friend } = freshIds();
    const media = await startMediaHost();
    const page = await open({ as: author });
    await button(page, 'Edit profile').click();
    await page.getByLabel('Avatar link').fill(`${media.url}/avatar`);
    await enter(page.getByRole('dialog'), 'Name', 'Boat Yard');
    await expectText(panel(page, 'Acting as')).toContain('Boat Yard');

    await page.getByLabel('Visibility').selectOption('Followers');
    await button(page, 'Attach media').click();
    await page.getByLabel('Media link').fill(`${media.url}/hull`);
    await page.getByLabel('Media description').fill('A hull');
    await write(page, `Launched, @${friend}.`);
    await expectFeed(page).toEqual([`Launched, @${friend}.`]);
    await expect.poll(() => page.getByAltText('A hull').evaluate((image) => image.naturalWidth)).toBe(64);
    expect(await post(page, 'Boat Yard').locator('.avatar').getAttribute('src')).toBe(`${media.url}/avatar`);
    const { items } = await server.api.timeline.getHomeTimeline({ userId: author });
    expect(items).toMatchObject([{ post: { visibility: Visibility.FOLLOWERS, mentionedUserIds: [friend] } }]);

    await button(page, 'Why is this here?').click();
    await expectText(page.getByRole('dialog')).toContain('The post is in the feed.');
    await page.keyboard.press('Escape');
    await expectText(page.locator(':focus')).toBe('Why is this here?');

    await write(page, 'x'.repeat(17_000));
    await expectText(page.getByRole('alert')).toMatch(/^Text .*16/);
    await button(page, 'Delete post').click();
    await button(page, 'Delete for good').click();
    await expectFeed(page).toEqual([]);
    expect(await server.api.firstPage(author)).toEqual([]);
  });

  test('a user follows, likes, reposts and comments, and takes each back', async () => {
    const { reader, author } = freshIds();
    const postId = await server.api.post(author, { text: 'Low tide at six' });
    const stored = () => expect.poll(async () => (await server.api.publish.getPost({ viewerId: reader, postId })).item);
    const page = await open({ as: reader });
    await enter(page, 'User to follow', author);
    await expectFeed(page).toEqual(['Low tide at six']);

    await button(page, 'Like').click();
    await button(page, 'Repost').click();
    await button(page, 'Comments').click();
    await enter(page, 'Comment text', 'Boots, then');
    await expectText(page.getByRole('list', { name: 'Comments' })).toContain('Boots, then');
    await stored().toMatchObject({ viewer: { liked: true, reposted: true }, counts: { comments: 1 } });

    await button(page, 'Like 1').click();
    await button(page, 'Repost 1').click();
    await button(page, 'Delete comment').click();
    await button(page, `Unfollow ${author}`).click();
    await stored().toMatchObject({
      viewer: { liked: false, reposted: false, following: false },
      counts: { comments: 0 },
    });
    await expectText(panel(page, 'Home feed')).toContain('This home feed is empty');
  });

  test('posts arrive live, pushed or pulled; a hidden tab holds no stream, and catches up', async () => {
    const { reader, pushed, pulled } = freshIds();
    const { api } = server;
    await api.admin.setDeliveryMode({ userId: pulled, mode: DeliveryMode.PULL });
    await Promise.all([api.follow(reader, pushed), api.follow(reader, pulled), api.post(pushed, { text: 'old' })]);
    const page = await open();
    const streams = new Set();
    page.on('request', (request) => request.url().includes('/Watch') && streams.add(request));
    for (const end of ['requestfailed', 'requestfinished']) page.on(end, (request) => streams.delete(request));
    await enter(page, 'User to act as', reader);
    await expectFeed(page).toEqual(['old']);
    await api.post(pushed, { text: 'pushed' });
    await expectFeed(page).toEqual(['pushed', 'old']);
    await api.post(pulled, { text: 'pulled' });
    await expectFeed(page).toEqual(['pulled', 'pushed', 'old']);

    await expect.poll(() => streams.size).toBe(2);
    await setHidden(page, true);
    await expect.poll(() => streams.size).toBe(0);
    await api.post(pushed, { text: 'meanwhile', mentionedUserIds: [reader] });
    await api.settle();
    await setHidden(page, false);
    await expectFeed(page).toEqual(['meanwhile', 'pulled', 'pushed', 'old']);
    await expectText(panel(page, 'Notifications')).toContain(`${pushed} mentioned you`);
  });

  test('notifications arrive live and grouped, are withdrawn, and are seen and read apart', async () => {
    const { author } = freshIds();
    const { api } = server;
    const postId = await api.post(author, { text: 'Open on Sunday' });
    const page = await open({ as: author });
    const notifications = panel(page, 'Notifications');
    await api.follow('fan', author);
    await expectText(notifications).toMatch(/1 unseen.*fan followed you/);
    await api.unfollow('fan', author);
    await expectText(notifications).not.toMatch(/unseen|followed you/);

    await Promise.all([...'abcde'].map((userId) => api.interaction.like({ userId, postId })));
    await expectText(notifications).toMatch(/1 unseen.*\w, \w and 3 others liked your post/);
    await button(page, 'Mark seen').click();
    await expectText(notifications).not.toContain('unseen');
    await button(notifications, /Open on Sunday Unread/).click();
    await expectText(page.getByRole('dialog')).toContain('Open on Sunday');
    await expectText(notifications).not.toContain('Unread');
    expect((await api.notification.listNotifications({ userId: author })).notifications).toMatchObject([
      { seen: true, read: true },
    ]);
  });

  test('a feed that could not be loaded says so, and can be tried again', async () => {
    const page = await open();
    await page.route(
      '**/GetHotBoard',
      (route) => route.fulfill({ status: 500, json: { code: 'internal', message: 'a fault' } }),
      { times: 1 },
    );
    await button(page, 'Hot').click();
    await button(page.getByRole('alert'), 'Try again').click();
    await post(page, 'walking map').waitFor();
  });

  test('hostile text stays text, and only web addresses become links', async () => {
    const { api } = server;
    const media = await startMediaHost();
    const hostile = (where) => `"'><img src=x onerror="breached=1"><script>breached=1</script>${where}`;
    const [reader, author] = [hostile('reader'), hostile('author')];
    const badLinks = [
      'javascript:breached=1',
      ' JaVa\tScript:breached=1',
      'data:text/html,<script>breached=1</script>',
    ];
    const goodLink = `${media.url}/"onload="breached=1`;
    await api.graph.updateProfile({ userId: author, name: hostile('name'), avatarUri: 'data:image/svg+xml,<svg/>' });
    await api.graph.updateProfile({ userId: reader, avatarUri: badLinks[0] });
    await api.follow(reader, author);
    const text = `${hostile('post')} &lt; ${'W'.repeat(500)}`;
    const attachments = [...badLinks, goodLink].map((uri) => ({ uri, thumbnailUri: badLinks[2], alt: hostile('alt') }));
    const postId = await api.post(author, {
      postId: hostile('id'),
      text,
      media: attachments,
      mentionedUserIds: [reader],
    });
    await api.interaction.createComment({ userId: author, postId, text: hostile('comment') });

    const page = await open({ as: reader });
    await expectFeed(page).toEqual([text]);
    await button(page, /^Comments/).click();
    await expectText(page.locator('.comment .text')).toBe(hostile('comment'));
    await expectText(page.getByRole('article')).toContain(`${hostile('name')} @${author}`);
    await expectText(panel(page, 'Notifications')).toContain(`${hostile('name')} mentioned you`);
    await expectText(page.locator('p.attachment')).toBe(badLinks.join('\n'));
    await button(page, 'Why is this here?').click();
    await expectText(page.getByRole('dialog')).toContain(hostile('id'));

    const sources = await page
      .locator('main :is([src], [href], script, [onerror], [onload])')
      .evaluateAll((elements) => elements.map((element) => element.href ?? element.src));
    expect(sources).toEqual([new URL(goodLink).href, new URL(goodLink).href]);
    await expect.poll(() => page.getByAltText(hostile('alt')).evaluate((image) => image.naturalWidth)).toBe(64);
    expect(media.requests.map(({ referer, authorization }) => referer ?? authorization)).toEqual([undefined]);
    expect(await page.evaluate(() => globalThis.breached)).toBeUndefined();
    expect(await isTooWide(page)).toBe(false);
  });

  test('a phone shows one pane at a time, and nothing is wider than it', async () => {
    const page = await open({ viewport: PHONE });
    for (const [pane, title] of [
      ['Account', 'Following'],
      [/^Notifications/, 'Notifications'],
      ['Feed', 'Home feed'],
    ]) {
      await button(page, pane).click();
      await panel(page, title).getByRole('listitem').first().waitFor();
      expect(await page.locator('.column:visible').count()).toBe(1);
      expect(await isTooWide(page)).toBe(false);
    }
    await page.getByRole('link', { name: 'Operations' }).click();
    await panel(page, 'Stores').waitFor();
    expect(await isTooWide(page)).toBe(false);
  });
});

describe('operations', () => {
  const legend = (page, title) => panel(page, title).getByRole('definition');

  test('an idle server shows idle charts, and demo traffic moves them until it stops by itself', async () => {
    const page = await openOperations();
    await expectText(panel(page, 'Stores')).toContain('SQLiteUp');
    await expectText(panel(page, 'Big authors')).toContain('ferry4');
    await expectText(legend(page, 'Reads a second')).toBe('0/s');
    await expectText(legend(page, 'Read latency')).toBe('–\n–');

    await page.getByRole('switch').check();
    await expectText(legend(page, 'Reads a second')).toMatch(/^[1-9]/);
    await expectText(legend(page, 'Read latency')).toMatch(/^[\d.]+ ms\n[\d.]+ ms$/);
    await expectText(legend(page, 'Cache hits')).toMatch(/^[\d.]+%\n[\d.]+%$/);
    await page.clock.setFixedTime(Date.now() + 60_000);
    await expectCount(page.getByRole('switch', { checked: true })).toBe(0);
    await expectText(legend(page, 'Reads a second')).toBe('0/s');
  });

  test('pausing delivery shows as lag and in the explanation of a post, until it is resumed', async () => {
    const { reader, author } = freshIds();
    const { api } = server;
    onTestFinished(() => api.admin.resumeDelivery({}));
    const page = await openOperations();
    await button(page, 'Pause').click();
    await expectText(panel(page, 'Delivery').getByRole('status')).toBe('Paused');
    const postId = await api.post(author);
    await page.getByLabel("Reader's id").fill(reader);
    await enter(page, "Post's id", postId);
    await expectText(panel(page, /^Why/)).toMatch(/Not in the home feed.*NOT_FOLLOWED/);
    await api.follow(reader, author);
    await button(page, 'Explain').click();
    await expectText(panel(page, /^Why/)).toMatch(/In the home feed.*QUEUED/);
    await expectText(legend(page, 'Fan-out lag')).toMatch(/[1-9]/);

    await button(page, 'Resume').click();
    await expectText(panel(page, 'Delivery').getByRole('status')).toBe('Running');
    await expectText(legend(page, 'Fan-out lag')).not.toMatch(/[1-9]/);
  });

  test('a dead letter is listed, and delivered by a replay once its cause is gone', async () => {
    const { api } = server;
    await api.admin.setDeliveryMode({ userId: DOOMED_AUTHOR, mode: DeliveryMode.PULL });
    await api.post(DOOMED_AUTHOR, { postId: 'stuck' });
    const page = await openOperations();
    await expectText(panel(page, 'Dead letters')).toContain(`inbox_small${DOOMED_AUTHOR}stuck`);
    await api.admin.setDeliveryMode({ userId: DOOMED_AUTHOR, mode: DeliveryMode.PUSH });
    await button(page, 'Replay').click();
    await expectText(panel(page, 'Dead letters')).toContain('No job has failed for good.');
    const explain = () => api.admin.explain({ userId: DOOMED_AUTHOR, postId: 'stuck' });
    await expect.poll(async () => (await explain()).delivery).not.toBe(Delivery.QUEUED);
  });
});
