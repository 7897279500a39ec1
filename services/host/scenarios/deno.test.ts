// Test projects: release
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:http2';
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from 'vitest';
import { PublishService } from '../../../gen/feedmesh/v1/publish_pb.ts';
import { TimelineService } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import { dropNamespace, launchFeedmesh, runFeedmesh } from '../../../scripts/launch.ts';
import { gatewayAt, JWT_SECRET, outcomeOf } from '../../gateway/testing/http.ts';
import { closeStores } from '../stores.ts';
import { grpcApi } from '../testing/api.ts';
import { createStorage, DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { checkRandomHistory, TINY_LIMITS } from '../testing/random-history.ts';
import { refusalOf } from '../testing/refusal.ts';
import { openStream } from '../testing/streams.ts';
import { createServiceClient } from '../testing/transports.ts';
import { makeDormant, openTestStores } from '../testing/world.ts';

const HOME_STREAM = '/v1/timeline/home/stream';
/** Has glibc overwrite freed memory, so that Deno crashes at every use of it, and not once in hundreds of times. */
const SPOIL_FREED_MEMORY = { GLIBC_TUNABLES: 'glibc.malloc.tcache_count=0:glibc.malloc.perturb=170' };

describe.each(DEPLOYMENTS)('%s, under Deno', (kind) => {
  let storage: Awaited<ReturnType<typeof createStorage>>;
  let server: Awaited<ReturnType<typeof launchFeedmesh>>;
  let api: ReturnType<typeof grpcApi>;
  const { call, watch } = gatewayAt(() => server.httpPort);
  const httpUrl = () => `http://127.0.0.1:${server.httpPort}`;

  async function launch() {
    server = await launchFeedmesh({ env: { ...storage.env, ...SPOIL_FREED_MEMORY }, runtime: 'deno' });
    api = grpcApi(() => server.grpcPort);
  }

  beforeAll(async () => {
    storage = await createStorage(kind, { ...TINY_LIMITS, FEEDMESH_JWT_SECRET: JWT_SECRET });
    await launch();
  });
  afterAll(async () => {
    await server?.kill();
    await storage?.remove();
  });

  /** An embedded server's caches and file are out of any other process's reach, so those steps do nothing to it. */
  async function controls() {
    if (kind === 'embedded') return { flushCaches() {}, makeDormant() {} };
    const stores = await openTestStores(storage.settings);
    onTestFinished(() => closeStores(stores));
    return { flushCaches: () => storage.flushRedis(), makeDormant: (userId) => makeDormant(stores, userId) };
  }

  // Of a fixed length: model.test.ts is the one that goes on until it has met every case.
  test('a random history over gRPC equals the naive model', async () => {
    await checkRandomHistory({ ...(await controls()), writer: api, reader: api }, 1, 120, []);
  });

  test('a post made over REST is read there, and reaches an event stream and a gRPC stream', async () => {
    const { reader, author } = freshIds();
    await call(`PUT /v1/following/${author}`, { as: reader });
    const events = await watch(HOME_STREAM, { as: reader });
    const stream = await openStream(api.timeline.watchHomeTimeline, { userId: reader });
    const { post } = (await call('POST /v1/posts', { as: author, body: { text: 'é 😀 \u0000' } })).body;

    expect((await call('GET /v1/timeline/home', { as: reader })).body.items).toMatchObject([{ post }]);
    await expect.poll(events.postIds).toEqual([post.id]);
    await expect.poll(() => stream.all('items')).toMatchObject([{ post: { id: post.id, text: 'é 😀 \u0000' } }]);
    expect(outcomeOf(await call('GET /v1/timeline/home', { token: 'wrong' }))).toBe('401 INVALID_TOKEN');
  });

  test.each(['Connect', 'gRPC-Web'])('%s carries calls, compressed replies, streams and errors', async (protocol) => {
    const publish = createServiceClient(protocol, server, PublishService);
    const timeline = createServiceClient(protocol, server, TimelineService);
    const { userId } = freshIds();
    const text = 'x'.repeat(5000);
    const stream = await openStream(timeline.watchHomeTimeline, { userId });
    await publish.createPost({ authorId: userId, text });

    expect((await timeline.getHomeTimeline({ userId })).items).toMatchObject([{ post: { text } }]);
    await expect.poll(() => stream.all('items')).toMatchObject([{ post: { text } }]);
    expect(await refusalOf(publish.getPost({ postId: 'none' }))).toMatchObject({ reason: 'POST_NOT_FOUND' });
  });

  test('it outlives a gRPC client that says goodbye', async () => {
    const session = connect(`http://127.0.0.1:${server.grpcPort}`);
    await once(session, 'remoteSettings');
    session.close();
    await once(session, 'close');
    expect((await fetch(`${httpUrl()}/healthz`)).status).toBe(200);
  });

  test('SIGTERM tells streams to come back and exits cleanly, and the next server has the posts', async () => {
    const { userId } = freshIds();
    const ids = await api.postMany(userId, 3);
    const events = await watch(HOME_STREAM, { as: userId });
    const refusal = refusalOf((await openStream(api.timeline.watchHomeTimeline, { userId })).ended);
    await server.stop();

    expect(await server.exited, server.output()).toBe(0);
    expect(await refusal).toMatchObject({ code: 'Unavailable', reason: 'BACKEND_UNAVAILABLE' });
    await events.ended;
    expect(events.events.at(-1)).toMatchObject({ event: 'error', data: { status: 503 } });
    expect(server.output()).not.toContain('NotCapable');
    await launch();
    expect(await api.walk(userId)).toEqual(ids);
  });
});

test('a keyspace that Deno migrated is complete for Node', async () => {
  const env = { ...inject('stack'), FEEDMESH_NAMESPACE: `test_${randomBytes(6).toString('hex')}` };
  onTestFinished(() => dropNamespace(inject('stack'), env.FEEDMESH_NAMESPACE));
  expect(await runFeedmesh(['migrate'], env, 'deno')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^Applied /),
  });
  expect(await runFeedmesh(['migrate'], env, 'node')).toMatchObject({ code: 0, stdout: 'The schema is up to date.\n' });
});
