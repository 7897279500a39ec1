// Test projects: embedded
import { rename, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, test, vi } from 'vitest';
import { GraphInternalService } from '../../../gen/feedmesh/internal/v1/graph_pb.ts';
import { AdminService } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { GraphService } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { InteractionService } from '../../../gen/feedmesh/v1/interaction_pb.ts';
import { NotificationService } from '../../../gen/feedmesh/v1/notification_pb.ts';
import { PublishService } from '../../../gen/feedmesh/v1/publish_pb.ts';
import { RankingService } from '../../../gen/feedmesh/v1/ranking_pb.ts';
import { TimelineService } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import { runFeedmesh } from '../../../scripts/launch.ts';
import { idsOf } from '../testing/api.ts';
import { API_KEY, createStorageForTest, freshIds } from '../testing/deployment.ts';
import { launchForTest, useLaunched } from '../testing/launched.ts';
import { refusalOf } from '../testing/refusal.ts';
import { openStream } from '../testing/streams.ts';
import { createServiceClient } from '../testing/transports.ts';

const PROTOCOLS = ['gRPC', 'Connect', 'gRPC-Web'];
const clientOf = (transport, server, service, key = API_KEY) =>
  createServiceClient(transport, server, service, key, { acceptCompression: [] });

const onceFree = (open) => vi.waitFor(open, { timeout: 30_000, interval: 10 });

async function launchWith(env) {
  const storage = await createStorageForTest('embedded');
  return launchForTest({ ...storage.env, ...(await env(storage.settings.dataDir)) });
}

describe.each(PROTOCOLS)('over %s', (transport) => {
  const server = useLaunched('embedded', {
    FEEDMESH_API_KEYS: 'read:reader, WRITE:writer',
    FEEDMESH_SLOW_READER_MS: '300',
    FEEDMESH_MAX_STREAMS: '2',
    FEEDMESH_MAX_TEXT_BYTES: '524288',
  });
  const timeline = (key = API_KEY) => clientOf(transport, server, TimelineService, key);
  const reasonOf = (call) =>
    refusalOf(call).then(
      ({ reason }) => reason,
      () => 'none',
    );

  test('each key has its right and no more', async () => {
    const lacks = async (key, service, { localName }, request = {}) =>
      (await reasonOf(clientOf(transport, server, service, key)[localName](request))) === 'KEY_LACKS_RIGHT';
    const unary = ({ methods }) => methods.filter(({ methodKind }) => methodKind === 'unary');
    const allowed = [];
    const services = [
      PublishService,
      GraphService,
      InteractionService,
      TimelineService,
      RankingService,
      NotificationService,
    ];
    for (const service of services) {
      for (const method of unary(service)) {
        expect(await lacks('writer', service, method), method.name).toBe(false);
        if (!(await lacks('reader', service, method))) allowed.push(method.name);
      }
    }
    expect(allowed).toEqual(expect.arrayContaining(['GetHomeTimeline', 'ListFollowers', 'BatchGetPosts', 'Rank']));
    expect(allowed.filter((name) => !/^(Get|BatchGet|List|Rank$)/.test(name))).toEqual([]);
    expect(await lacks('reader', TimelineService, TimelineService.method.getRankedFeed, { markSeen: true })).toBe(true);
    for (const service of [AdminService, GraphInternalService]) {
      for (const method of unary(service)) expect(await lacks('writer', service, method), method.name).toBe(true);
    }
    await (await openStream(clientOf(transport, server, AdminService, 'reader').watchEvents, {})).close();
    expect(await reasonOf(openStream(timeline('wrong').watchHomeTimeline, { userId: 'a' }))).toBe('INVALID_API_KEY');
  });

  test('streams deliver, are limited in number, and free their place when the caller leaves', async () => {
    const { userId } = freshIds();
    const open = () => openStream(timeline().watchHomeTimeline, { userId });
    const streams = [await onceFree(open), await onceFree(open)];
    expect(await reasonOf(open())).toBe('OVERLOADED');
    await streams.pop().close();
    streams.push(await onceFree(open));
    const postId = await server.api.post(userId);
    for (const stream of streams) await expect.poll(() => idsOf({ items: stream.all('items') })).toEqual([postId]);
  });

  test('a reader who stops reading is dropped, and misses nothing on resuming', async () => {
    const { userId } = freshIds();
    const open = async () => {
      const messages = timeline().watchHomeTimeline({ userId })[Symbol.asyncIterator]();
      return { messages, first: (await messages.next()).value };
    };
    const openOther = () => openStream(timeline().watchHomeTimeline, { userId: 'other' });
    const stalled = await onceFree(open);
    await onceFree(openOther);
    // Until the sockets' buffers are full and its place is free again.
    const posted = [];
    const probe = await onceFree(async () => {
      if (posted.length < 60) posted.push(await server.api.post(userId, { text: 'x'.repeat(500_000) }));
      return openOther();
    });
    await probe.close();
    posted.push(await server.api.post(userId));

    const received = [];
    let { resumeToken } = stalled.first;
    const drain = async () => {
      for (;;) {
        const { value } = await stalled.messages.next();
        received.push(...idsOf(value));
        resumeToken = value.resumeToken;
      }
    };
    expect(await reasonOf(drain())).toBe('SLOW_READER');
    const resumed = await onceFree(() =>
      openStream(timeline().watchHomeTimeline, { userId, resumeToken, idsOnly: true }),
    );
    await expect.poll(() => [...received, ...idsOf({ items: resumed.all('items') })].sort()).toEqual(posted.sort());
  });
});

test('a key is rotated while the server runs, its streams end with it, and a bad file changes nothing', async () => {
  let file: string;
  const replace = (text) => writeFile(`${file}.new`, text).then(() => rename(`${file}.new`, file));
  const server = await launchWith(async (directory) => {
    file = join(directory, 'keys');
    await replace('# the app\r\nwrite:old\r\n\r\n');
    return { FEEDMESH_API_KEYS_FILE: file };
  });
  const timeline = (key) => clientOf('gRPC', server, TimelineService, key);
  const works = (key) =>
    timeline(key)
      .getHomeTimeline({ userId: 'ann' })
      .then(Boolean, () => false);
  const stream = await openStream(timeline('old').watchHomeTimeline, { userId: 'ann' });
  await replace('write:old\nwrite:new\n');
  await expect.poll(async () => [await works('old'), await works('new')]).toEqual([true, true]);
  await replace('write:new\nhunter2\n');
  await expect.poll(server.output).toContain('entry 2 of FEEDMESH_API_KEYS_FILE');
  expect([await works('old'), server.output().includes('hunter2')]).toEqual([true, false]);
  await replace('write:new\n');
  await expect.poll(async () => [await works('old'), await works('new')]).toEqual([false, true]);
  await server.api.post('ann');
  expect(await refusalOf(stream.ended)).toMatchObject({ reason: 'INVALID_API_KEY' });
  expect(stream.all('items')).toEqual([]);
});

test('without a key, no body is parsed, and a bad Host header harms nothing', async () => {
  const server = await launchWith(() => ({}));
  const send = (head) =>
    text(connect(server.httpPort, '127.0.0.1').end(`POST /feedmesh.v1.GraphService/Follow ${head}\r\n\r\n`));
  for (const head of ['HTTP/1.1', 'HTTP/1.1\r\nhost: a b', 'HTTP/1.1\r\nhost: x:99999'])
    expect(await send(head)).toMatch(/^HTTP\/1.1 400/);
  expect(await send('HTTP/1.0')).toMatch(/^HTTP\/1.1 401/);
  const response = await fetch(`http://127.0.0.1:${server.httpPort}/feedmesh.v1.GraphService/Follow`, {
    method: 'POST',
    headers: { 'content-type': 'application/grpc-web+json' },
    body: Buffer.from('\0\0\0\0\x03bad'),
  });
  expect(await response.text()).toContain('ERROR_REASON_INVALID_API_KEY');
});

test('a bad key stops start-up, and is not printed', async () => {
  const storage = await createStorageForTest('embedded');
  const { code, stderr } = await runFeedmesh(['serve'], { ...storage.env, FEEDMESH_API_KEYS: 'hunter2' });
  expect({ code, stderr }).toEqual({
    code: 1,
    stderr: expect.stringMatching(/^feedmesh: entry 1 of FEEDMESH_API_KEYS must/),
  });
  expect(stderr).not.toContain('hunter2');
});

test('a shutdown tells streams to resume elsewhere, and does not wait for them', async () => {
  const server = await launchWith(() => ({ FEEDMESH_DEADLINE_MS: '600000' }));
  const streams = await Promise.all(
    PROTOCOLS.map((name) => openStream(clientOf(name, server, TimelineService).watchHomeTimeline, { userId: 'ann' })),
  );
  const endings = Promise.all(streams.map(({ ended }) => refusalOf(ended)));
  await server.stop();
  expect(await endings).toMatchObject(streams.map(() => ({ reason: 'BACKEND_UNAVAILABLE' })));
});

test('after SIGTERM a server is not ready, serves on for its delay, and answers every call that it took', async () => {
  const server = await launchWith(() => ({ FEEDMESH_SHUTDOWN_DELAY_MS: '3000' }));
  const [publish, timeline] = [PublishService, TimelineService].map((service) => clientOf('gRPC', server, service));
  const stopping = server.stop();
  await expect.poll(async () => (await fetch(`http://127.0.0.1:${server.httpPort}/readyz`)).status).toBe(503);
  const acknowledged = [];
  const postUntilRefused = async (authorId) => {
    for (;;) acknowledged.push((await publish.createPost({ authorId })).post.id);
  };
  const authors = ['a', 'b', 'c', 'd'];
  await Promise.all([stopping, ...authors.map((author) => refusalOf(postUntilRefused(author)))]);

  expect(acknowledged.length).toBeGreaterThan(0);
  await launchForTest({ ...server.env, FEEDMESH_GRPC_PORT: String(server.grpcPort) });
  // A post that is stored and was not acknowledged would be a call that was cut off.
  for (const authorId of authors)
    expect(acknowledged).toEqual(expect.arrayContaining(idsOf(await timeline.getUserTimeline({ authorId }))));
});
