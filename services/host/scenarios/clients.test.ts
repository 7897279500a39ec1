// Test projects: embedded, cluster
import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import grpc from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { PublishService } from '../../../gen/feedmesh/v1/publish_pb.ts';
import { TimelineService } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import { projectRoot } from '../../../scripts/paths.ts';
import { ensureGrpcurl } from '../../../scripts/stack/index.ts';
import { API_KEY, DEPLOYMENTS, freshIds } from '../testing/deployment.ts';
import { useLaunched } from '../testing/launched.ts';
import { refusalOf } from '../testing/refusal.ts';
import { createServiceClient } from '../testing/transports.ts';

const AUTHORIZATION = `authorization: Bearer ${API_KEY}`;
const TEXT = 'héllo 🌍';

const run = async (command, ...args) => (await promisify(execFile)(command, args)).stdout;

describe.each(DEPLOYMENTS)('%s', (kind) => {
  const server = useLaunched(kind);
  let grpcurl: (...args: string[]) => Promise<string>;
  beforeAll(async () => {
    const program = await ensureGrpcurl();
    grpcurl = (...args) => run(program, '-plaintext', ...args.slice(0, -1), server.grpcAddress, args.at(-1));
  });

  function stockClient(file, name, includeDirs) {
    const Client = name
      .split('.')
      .reduce((at, part) => at[part], grpc.loadPackageDefinition(loadSync(file, { includeDirs })));
    const client = new Client(server.grpcAddress, grpc.credentials.createInsecure());
    onTestFinished(() => client.close());
    return (method, ...args) => promisify(client[method].bind(client))(...args);
  }

  const clients = {
    grpcurl: async (service, method, request) =>
      JSON.parse(
        await grpcurl('-H', AUTHORIZATION, '-d', JSON.stringify(request), `feedmesh.v1.${service}Service/${method}`),
      ),
    curl: async (service, method, request) =>
      JSON.parse(
        await run(
          'curl',
          ...['-sf', '--noproxy', '*', '--compressed', `${server.httpUrl}/feedmesh.v1.${service}Service/${method}`],
          ...['-H', AUTHORIZATION, '-H', 'content-type: application/json', '-d', JSON.stringify(request)],
        ),
      ),
    '@grpc/grpc-js'(service, method, request) {
      const file = `feedmesh/v1/${service.toLowerCase()}.proto`;
      const call = stockClient(file, `feedmesh.v1.${service}Service`, [join(projectRoot, 'proto')]);
      return call(method, request, grpc.Metadata.fromHttp2Headers({ authorization: `Bearer ${API_KEY}` }));
    },
  };

  test.each(Object.keys(clients))('%s follows, publishes, reads and likes', async (name) => {
    const call = clients[name];
    const { reader, author } = freshIds();
    const media = [{ uri: 'media/1.png', width: 640 }];
    await call('Graph', 'Follow', { userId: reader, targetId: author });
    const older = await call('Publish', 'CreatePost', { authorId: author, text: 'long '.repeat(1000) });
    const { post } = await call('Publish', 'CreatePost', { authorId: author, text: TEXT, media });
    expect(post).toMatchObject({ authorId: author, text: TEXT, media, createTime: expect.anything() });

    const first = await call('Timeline', 'GetHomeTimeline', { userId: reader, pageSize: 1 });
    expect(first.items).toEqual([{ post, counts: {}, viewer: { following: true } }]);
    const second = await call('Timeline', 'GetHomeTimeline', { userId: reader, pageToken: first.nextPageToken });
    expect(second.items).toEqual([{ post: older.post, counts: {}, viewer: { following: true } }]);

    await call('Interaction', 'Like', { userId: reader, postId: post.id });
    await expect
      .poll(() => call('Publish', 'GetPost', { viewerId: reader, postId: post.id }))
      .toEqual({ item: { post, counts: { likes: 1 }, viewer: { following: true, liked: true } } });
  });

  test('reflection lists the public services only, and explains an error', async () => {
    const services = await run(await ensureGrpcurl(), '-plaintext', server.grpcAddress, 'list');
    expect(services.match(/^feedmesh\..*/gm)).toEqual(
      ['Admin', 'Graph', 'Interaction', 'Notification', 'Publish', 'Ranking', 'Timeline'].map(
        (name) => `feedmesh.v1.${name}Service`,
      ),
    );
    await expect(clients.grpcurl('Publish', 'GetPost', { postId: 'none' })).rejects.toThrow(
      /NotFound.*"reason": "ERROR_REASON_POST_NOT_FOUND"/s,
    );
  });

  test('gRPC-Web publishes, reads and gets typed errors', async () => {
    const { author } = freshIds();
    const publish = createServiceClient('gRPC-Web', server, PublishService);
    const { post } = await publish.createPost({ authorId: author, text: TEXT });
    const page = await createServiceClient('gRPC-Web', server, TimelineService).getHomeTimeline({ userId: author });
    expect(page.items).toMatchObject([{ post: { id: post.id, text: TEXT } }]);
    expect(await refusalOf(publish.getPost({ postId: 'none' }))).toMatchObject({ reason: 'POST_NOT_FOUND' });
  });

  test('gRPC health answers without a key, for the server and for each service', async () => {
    const file = createRequire(import.meta.url).resolve('grpc-health-check/proto/health/v1/health.proto');
    const call = stockClient(file, 'grpc.health.v1.Health', []);
    const SERVING = 1;
    expect(await call('Check', {})).toEqual({ status: SERVING });
    expect(await call('Check', { service: 'feedmesh.v1.TimelineService' })).toEqual({ status: SERVING });
    await expect(call('Check', { service: 'other' })).rejects.toMatchObject({ code: grpc.status.NOT_FOUND });
  });

  test('grpcurl checks health by reflection', async () => {
    expect(JSON.parse(await grpcurl('grpc.health.v1.Health/Check'))).toEqual({ status: 'SERVING' });
  });

  test('/healthz and /readyz answer without a key, and other paths do not', async () => {
    const paths = ['/healthz', '/readyz', '/readyz?verbose', '/healthzz', '/feedmesh.v1.PublishService/Nothing'];
    const statuses = await Promise.all(paths.map(async (path) => (await fetch(server.httpUrl + path)).status));
    expect(statuses).toEqual([200, 200, 200, 404, 404]);
  });

  test('/metrics needs the key', async () => {
    const get = (key) => fetch(`${server.httpUrl}/metrics`, { headers: { authorization: `Bearer ${key}` } });
    expect((await get('wrong')).status).toBe(401);
    expect(await (await get(API_KEY)).text()).toMatch(/^# TYPE feedmesh_/m);
  });
});
