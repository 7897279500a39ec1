// Test projects: embedded, cluster
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { createClient } from '@connectrpc/connect';
import grpc from '@grpc/grpc-js';
import { describe, expect, onTestFinished, test } from 'vitest';
import { GraphInternalService } from '../../../gen/feedmesh/internal/v1/graph_pb.ts';
import { InteractionInternalService } from '../../../gen/feedmesh/internal/v1/interaction_pb.ts';
import { NotificationInternalService } from '../../../gen/feedmesh/internal/v1/notification_pb.ts';
import { PublishInternalService } from '../../../gen/feedmesh/internal/v1/publish_pb.ts';
import { TimelineInternalService } from '../../../gen/feedmesh/internal/v1/timeline_pb.ts';
import { AdminService, DeliveryMode } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { GraphService } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { InteractionService } from '../../../gen/feedmesh/v1/interaction_pb.ts';
import { NotificationService } from '../../../gen/feedmesh/v1/notification_pb.ts';
import { PublishService } from '../../../gen/feedmesh/v1/publish_pb.ts';
import { TimelineService } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import { createLogger } from '../../platform/logger.ts';
import { ApiKeys } from '../../platform/rpc/api-keys.ts';
import { withApiKey } from '../../platform/rpc/clients.ts';
import { Dispatcher } from '../../platform/rpc/dispatcher.ts';
import { listenGrpc } from '../../platform/rpc/grpc-server.ts';
import { listenHttp } from '../../platform/rpc/http-server.ts';
import { startRoles } from '../roles.ts';
import { idsOf, walkPages } from '../testing/api.ts';
import { API_KEY, DEPLOYMENTS, EMBEDDED_ONLY, freshIds } from '../testing/deployment.ts';
import { hold } from '../testing/hold.ts';
import { useLaunched } from '../testing/launched.ts';
import { refusalOf } from '../testing/refusal.ts';
import { TRANSPORTS } from '../testing/transports.ts';
import { useStores } from '../testing/world.ts';

const MAX_CALLS = 8;
const MAX_TEXT_BYTES = 16_384;
const MAX_REQUEST_BYTES = 2 ** 20;
const CREATE_POST = '/feedmesh.v1.PublishService/CreatePost';
const PUBLIC_SERVICES = [
  PublishService,
  GraphService,
  TimelineService,
  AdminService,
  InteractionService,
  NotificationService,
];
const INTERNAL_SERVICES = [
  PublishInternalService,
  GraphInternalService,
  InteractionInternalService,
  TimelineInternalService,
  NotificationInternalService,
];

const PROTOCOLS = ['gRPC', 'JSON', 'gRPC-Web'];

function connect(protocol, ports, interceptors = [withApiKey(API_KEY)]) {
  const transport = TRANSPORTS[protocol](ports, { interceptors });
  const [publish, graph, timeline, admin] = PUBLIC_SERVICES.map((service) => createClient(service, transport));
  return { transport, publish, graph, timeline, admin };
}

/** A call's reply, or a stream's first message. */
const answerOf = (call) => call[Symbol.asyncIterator]?.().next() ?? call;

/** Sets a deadline that only the server knows of, as a client would otherwise give up first. */
const withServerDeadline = (ms) => (next) => (request) => {
  request.header.set('grpc-timeout', `${ms}m`);
  request.header.set('connect-timeout-ms', String(ms));
  return next(request);
};

/** A short length-delimited Protobuf field. */
function field(number, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([Buffer.from([(number << 3) | 2, body.length]), body]);
}

const nested = (levels) => (levels === 0 ? 1 : { a: nested(levels - 1) });

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const server = useLaunched(kind, { FEEDMESH_MAX_CALLS: String(MAX_CALLS) });

  async function postHttp(path, body, headers = {}) {
    const response = await fetch(server.httpUrl + path, {
      method: 'POST',
      body,
      headers: { authorization: `Bearer ${API_KEY}`, 'content-type': 'application/json', ...headers },
    });
    return {
      status: response.status,
      reason: response.headers.get('feedmesh-error-reason'),
      text: await response.text(),
    };
  }

  function postGrpc(path, body) {
    const client = new grpc.Client(server.grpcAddress, grpc.credentials.createInsecure());
    onTestFinished(() => client.close());
    const metadata = grpc.Metadata.fromHttp2Headers({ authorization: `Bearer ${API_KEY}` });
    return promisify(client.makeUnaryRequest.bind(client))(path, Buffer.from, Buffer.from, body, metadata);
  }

  async function homeAsJson(userId) {
    const { status, text } = await postHttp('/feedmesh.v1.TimelineService/GetHomeTimeline', JSON.stringify({ userId }));
    expect(status, text).toBe(200);
    return (JSON.parse(text).items ?? []).map(({ post }) => post);
  }

  async function leaveUndelivered() {
    await server.api.admin.pauseDelivery({});
    onTestFinished(() => expect.poll(() => server.api.admin.resumeDelivery({})).toBeDefined());
    await server.api.post(freshIds().author);
  }

  describe.each(PROTOCOLS)('over %s', (protocol) => {
    test('every call, public or internal, needs the key', async () => {
      for (const key of [undefined, 'best-key', `${API_KEY}x`]) {
        const { transport } = connect(protocol, server, key ? [withApiKey(key)] : []);
        for (const service of [...PUBLIC_SERVICES, ...INTERNAL_SERVICES]) {
          for (const { localName } of service.methods) {
            const refusal = await refusalOf(answerOf(createClient(service, transport)[localName]({})));
            expect(refusal, localName).toMatchObject({ code: 'Unauthenticated', reason: 'INVALID_API_KEY' });
          }
        }
      }
    });

    test('an error has its reason in the details and in the metadata, and names the field', async () => {
      const { publish, graph, timeline, admin } = connect(protocol, server);
      const cases = [
        [() => publish.createPost({}), 'InvalidArgument', 'INVALID_FIELD', 'author_id'],
        [() => publish.createPost({ authorId: 'a', visibility: 9 }), 'InvalidArgument', 'INVALID_FIELD', 'visibility'],
        [() => publish.getPost({ postId: 'none' }), 'NotFound', 'POST_NOT_FOUND', 'post_id'],
        [() => graph.follow({ userId: 'a', targetId: 'a' }), 'InvalidArgument', 'SELF_FOLLOW', 'target_id'],
        [
          () => timeline.getHomeTimeline({ userId: 'a', pageSize: -1 }),
          'InvalidArgument',
          'INVALID_FIELD',
          'page_size',
        ],
        [
          () => graph.listFollowers({ userId: 'a', pageToken: '2' }),
          'InvalidArgument',
          'INVALID_PAGE_TOKEN',
          'page_token',
        ],
        [() => admin.setDeliveryMode({ userId: 'a' }), 'InvalidArgument', 'INVALID_FIELD', 'mode'],
      ] as const;
      for (const [call, code, reason, name] of cases) {
        expect(await refusalOf(call())).toMatchObject({
          code,
          reason,
          field: name,
          metadataReason: `ERROR_REASON_${reason}`,
        });
      }
    });

    test("the server ends a call at the caller's deadline", async () => {
      await leaveUndelivered();
      const { admin } = connect(protocol, server, [withApiKey(API_KEY), withServerDeadline(100)]);
      expect(await refusalOf(admin.waitForDelivery({}))).toMatchObject({ code: 'DeadlineExceeded' });
    });

    test('a call past the limit is refused at once, and callers who leave free their places', async () => {
      await leaveUndelivered();
      const { admin, timeline } = connect(protocol, server);
      const leave = new AbortController();
      const waits = Array.from({ length: MAX_CALLS + 1 }, () =>
        refusalOf(admin.waitForDelivery({}, { signal: leave.signal })),
      );
      expect(await Promise.race(waits)).toMatchObject({ code: 'ResourceExhausted', reason: 'OVERLOADED' });
      expect((await fetch(`${server.httpUrl}/healthz`)).status).toBe(200);

      leave.abort();
      const reads = () => Promise.all(waits.slice(1).map(() => timeline.getHomeTimeline({ userId: 'a' })));
      await expect.poll(reads).toHaveLength(MAX_CALLS);
      expect(server.output()).not.toContain('WaitForDelivery failed');
    });

    test('a request past the size limit is refused, and one just under it is read', async () => {
      const { publish } = connect(protocol, server);
      const create = (bytes) => refusalOf(publish.createPost({ authorId: 'a', text: 'x'.repeat(bytes) }));
      expect(await create(MAX_REQUEST_BYTES)).toMatchObject({ code: 'ResourceExhausted' });
      expect(await create(MAX_REQUEST_BYTES - 100)).toMatchObject({ reason: 'FIELD_TOO_LARGE', field: 'text' });
    });

    test('the text limit counts bytes', async () => {
      const { publish } = connect(protocol, server);
      const { authorId } = freshIds();
      const full = '😀'.repeat(MAX_TEXT_BYTES / 4);
      await publish.createPost({ authorId, text: full });
      for (const text of [`${full}x`, `👩${'\u200d👩'.repeat(MAX_TEXT_BYTES / 4)}`]) {
        expect(await refusalOf(publish.createPost({ authorId, text }))).toMatchObject({
          code: 'InvalidArgument',
          message: expect.stringContaining(`the limit is ${MAX_TEXT_BYTES} bytes`),
        });
      }
      expect(await homeAsJson(authorId)).toMatchObject([{ text: full }]);
    });

    test('control characters come back exactly', async () => {
      const { publish, timeline } = connect(protocol, server);
      const { authorId } = freshIds();
      const text = '\ufeff\0a\x10\r\n\x7f\u2028\ufffd\uffff e\u0301 \0';
      const content = { text, kind: text, media: [{ uri: text, alt: text }], custom: { [text]: text } };
      await publish.createPost({ authorId, ...content });
      expect((await timeline.getHomeTimeline({ userId: authorId })).items).toMatchObject([{ post: content }]);
    });
  });

  test.each(['gRPC', 'JSON'])('awkward ids stay exact and apart in every call over %s', async (protocol) => {
    const { publish, graph, timeline, admin } = connect(protocol, server);
    const { x } = freshIds();
    const marks = ['', '\0', '\0y', '*', '{}', '.>', ' ', '\'"\\', '\r\n', ':', 'é', 'e\u0301'];
    const ids = [...marks.map((mark) => x + mark), `\ufeff${x}`, x.toUpperCase(), `${'😀'.repeat(30)}${x.padEnd(8)}`];
    if (protocol === 'JSON') ids.push('__proto__', 'constructor', '\0', '*', '\ufeff', ' ');
    const { hub } = freshIds();
    const nextOf = (index) => ids[(index + 1) % ids.length];

    for (const [index, id] of ids.entries()) {
      await graph.follow({ userId: id, targetId: nextOf(index) });
      await graph.follow({ userId: id, targetId: hub });
      await graph.follow({ userId: hub, targetId: id });
      await timeline.getHomeTimeline({ userId: id });
      await admin.setDeliveryMode({ userId: id, mode: index % 2 ? DeliveryMode.PULL : DeliveryMode.PUSH });
    }
    for (const id of ids) await publish.createPost({ authorId: id, postId: id, requestId: id });
    await admin.waitForDelivery({});

    for (const list of [graph.listFollowers, graph.listFollowing]) {
      const pages = await walkPages((pageToken) => list({ userId: hub, pageSize: 1, pageToken }));
      expect(pages.flatMap(({ users }) => users.map(({ userId }) => userId))).toEqual(ids.toReversed());
    }
    expect(idsOf(await publish.batchGetPosts({ postIds: ids }))).toEqual(ids);
    for (const [index, id] of ids.entries()) {
      expect(idsOf(await timeline.getHomeTimeline({ userId: id })).sort()).toEqual([id, nextOf(index)].sort());
      expect(idsOf(await timeline.getUserTimeline({ viewerId: id, authorId: id, idsOnly: true }))).toEqual([id]);
      expect((await publish.getPost({ viewerId: id, postId: id })).item.post).toMatchObject({ id, authorId: id });
      expect(await graph.getFollowCounts({ userId: id })).toMatchObject({ followers: 2, following: 2 });
    }
    for (const [index, id] of ids.entries()) {
      await graph.unfollow({ userId: id, targetId: nextOf(index) });
      expect(idsOf(await timeline.getHomeTimeline({ userId: id }))).toEqual([id]);
      expect(await publish.deletePost({ authorId: id, postId: id })).toMatchObject({ found: true });
      const posts = [{ id: `${index}${x}`, authorId: id, createTime: { seconds: 1000n } }];
      const loaded = await admin.bulkLoad({ loadId: id, follows: [{ userId: id, targetId: `far-${x}` }], posts });
      expect(loaded).toMatchObject({ follows: { added: 1 }, posts: { added: 1 } });
      await admin.finishBulkLoad({ loadId: id });
      expect(idsOf(await timeline.getHomeTimeline({ userId: id }))).toEqual([posts[0].id]);
    }
    expect(await graph.getFollowCounts({ userId: `far-${x}` })).toMatchObject({ followers: ids.length });
  });

  test('an id of 129 bytes is refused in every field that takes one', async () => {
    const { transport } = connect('gRPC', server);
    for (const service of PUBLIC_SERVICES) {
      for (const { localName, input } of service.methods) {
        const idFields = input.fields.filter(({ name }) => name.endsWith('_id'));
        const valid = Object.fromEntries(idFields.map((id) => [id.localName, id.name]));
        for (const id of idFields) {
          const call = createClient(service, transport)[localName]({ ...valid, [id.localName]: '€'.repeat(43) });
          expect(await refusalOf(answerOf(call)), localName).toMatchObject({
            reason: 'FIELD_TOO_LARGE',
            field: id.name,
          });
        }
      }
    }
  });

  test.each([
    ['is cut short', (start) => `${start}"text": "x`],
    ['has a misspelt field', (start) => `${start}"visibilty": "VISIBILITY_PRIVATE"}`],
    ['has a long unknown field', (start) => `${start}"${'x'.repeat(5000)}": 1}`],
    ['has a misspelt enum value', (start) => `${start}"visibility": "PRIVATE"}`],
    ['has a field of the wrong type', (start) => `${start}"text": 5}`],
    ['has invalid UTF-8', (start) => Buffer.from(`${start}"text": "caf\xe9"}`, 'latin1')],
    ['has a lone surrogate', (start) => `${start}"text": "\\ud83d"}`],
    ['has a lone surrogate in a custom name', (start) => `${start}"custom": {"\\udc00": 1}}`],
    ['has an infinite number', (start) => `${start}"custom": {"a": 1e999}}`],
    ['nests without end', (start) => `${start}"custom": {"a": ${'['.repeat(100_000)}${']'.repeat(100_000)}}}`],
  ])('JSON that %s is refused, and publishes nothing', async (_, bodyOf) => {
    const { author } = freshIds();
    const response = await postHttp(CREATE_POST, bodyOf(`{"authorId": "${author}", `));
    expect(response).toMatchObject({ status: 400, reason: 'ERROR_REASON_INVALID_FIELD' });
    expect(await homeAsJson(author)).toEqual([]);
  });

  const customValue = (value) => field(8, field(1, field(1, 'a'), field(2, value)));

  test.each([
    ['is cut short', [0x22, 50, 1]],
    ['has invalid UTF-8', field(4, [0xc3, 0x28])],
    ['has a lone surrogate', field(4, [0xed, 0xa0, 0xbd])],
    ['has NaN in custom', customValue([0x11, 0, 0, 0, 0, 0, 0, 0xf8, 0x7f])],
    ['has a negative duration', field(5, field(1, 'uri'), field(5, [0x08, ...Array(9).fill(0xff), 1]))],
  ])('Protobuf that %s is refused on both ports, and publishes nothing', async (_, rest) => {
    const { author } = freshIds();
    const body = Buffer.concat([field(1, author), Buffer.from(rest)]);
    await expect(postGrpc(CREATE_POST, body)).rejects.toMatchObject({ code: grpc.status.INVALID_ARGUMENT });
    const response = await postHttp(CREATE_POST, body, { 'content-type': 'application/proto' });
    expect(response).toMatchObject({ status: 400, reason: 'ERROR_REASON_INVALID_FIELD' });
    expect(await homeAsJson(author)).toEqual([]);
  });

  test('the key is checked before the body is read', async () => {
    const response = await postHttp(CREATE_POST, '{', { authorization: 'Bearer wrong' });
    expect(response).toMatchObject({ status: 401, reason: 'ERROR_REASON_INVALID_API_KEY' });
  });

  test("curl's default content type is answered with the one to use", async () => {
    const response = await postHttp(CREATE_POST, '{}', { 'content-type': 'application/x-www-form-urlencoded' });
    expect(response).toMatchObject({ status: 415, text: expect.stringContaining('application/json') });
  });

  test('the size limit holds after decompression', async () => {
    const body = gzipSync(JSON.stringify({ authorId: 'a', text: 'x'.repeat(2 * MAX_REQUEST_BYTES) }));
    expect(await postHttp(CREATE_POST, body, { 'content-encoding': 'gzip' })).toMatchObject({ status: 429 });
  });

  test('custom data comes back as it was sent, or is refused', async () => {
    const { authorId } = freshIds();
    const create = (custom) => postHttp(CREATE_POST, `{"authorId": "${authorId}", "custom": ${custom}}`);
    const kept = [
      JSON.stringify(nested(16)),
      '{"__proto__":{"admin":true},"constructor":{"__proto__":null},"toJSON":1}',
      '{"$typeName":"google.protobuf.Struct","fields":{"a":1}}',
      '{"a":{"$typeName":"google.protobuf.Value","kind":[]}}',
      '{"":[[],{},null,false,"",1.5e+300]}',
      '{}',
    ];
    for (const custom of kept) {
      const { status, text } = await create(custom);
      expect(status, custom + text).toBe(200);
      expect(JSON.stringify(JSON.parse(text).post.custom)).toBe(custom);
    }
    for (const custom of [nested(17), { a: 'x'.repeat(8192) }]) {
      expect(await create(JSON.stringify(custom))).toMatchObject({
        status: 400,
        reason: 'ERROR_REASON_FIELD_TOO_LARGE',
      });
    }
    expect((await homeAsJson(authorId)).map(({ custom }) => JSON.stringify(custom))).toEqual(kept.toReversed());
  });

  test('a custom Value of no kind is read as null', async () => {
    const { author } = freshIds();
    await postGrpc(CREATE_POST, Buffer.concat([field(1, author), customValue([])]));
    expect(await homeAsJson(author)).toMatchObject([{ custom: { a: null } }]);
  });
});

describe.each(EMBEDDED_ONLY)('with a stalled store', () => {
  const context = useStores('embedded');

  test.each(PROTOCOLS)(
    'a %s call with no deadline gets the default, and keeps its place until its work ends',
    async (protocol) => {
      const { stores, storage } = context;
      const settings = { ...storage.settings, port: 0, deadlineMs: 300, maxCalls: 1, tls: {}, isReady: () => true };
      const { routes, metrics, callMetrics } = startRoles(stores, { ...settings, roles: ['graph'] });
      const dispatcher = new Dispatcher({
        ...settings,
        callMetrics,
        logger: createLogger('silent'),
        background: stores.background,
      });
      const listener = await (protocol === 'gRPC' ? listenGrpc : listenHttp)(routes, dispatcher, {
        ...settings,
        keys: new ApiKeys(settings, stores.background),
        metrics,
        others: [],
      });
      onTestFinished(listener.close);
      const { graph } = connect(protocol, { grpcPort: listener.port, httpPort: listener.port });
      const count = () => graph.getFollowCounts({ userId: 'a' });

      // Its handler throws before it makes a promise, and must give the one place back too.
      expect(await refusalOf(graph.unfollow({ userId: 'a', targetId: '' }))).toMatchObject({ reason: 'INVALID_FIELD' });

      const stall = hold(stores.graph.follows, 'totals');
      expect(await refusalOf(count())).toMatchObject({ code: 'DeadlineExceeded', reason: 'DEADLINE_EXCEEDED' });
      expect(await refusalOf(count())).toMatchObject({ reason: 'OVERLOADED' });
      stall.release();
      await expect.poll(count).toMatchObject({ followers: 0 });

      // The call that ran out of time counts as that alone, though its work ended well. Refusals have no latency.
      const text = await metrics.metrics();
      const labels = 'rpc_service="GraphService",method="GetFollowCounts",forwarded="false"';
      for (const code of ['ok', 'deadline_exceeded'])
        expect(text).toContain(`calls_total{${labels},code="${code}"} 1\n`);
      expect(text).toContain(`calls_total{${labels},code="resource_exhausted"}`);
      expect(text).toContain(`duration_seconds_count{${labels}} 2\n`);
    },
  );
});
