// Test projects: embedded
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { promisify } from 'node:util';
import { create, toBinary } from '@bufbuild/protobuf';
import grpc from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import { AdminService } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { GetFollowCountsRequestSchema, GraphService } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { TimelineService } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import { useGateway } from '../../gateway/testing/http.ts';
import { createRemoteClient } from '../../platform/rpc/clients.ts';
import { API_KEY } from '../testing/deployment.ts';

const gateway = useGateway(() => ({ FEEDMESH_MAX_CONNECTION_AGE_MS: '400' }), 'node');

/** Stands where a Kubernetes Service would, and counts the connections that it could have sent elsewhere. */
async function startBalancer() {
  const balancer = { address: '', connections: 0 };
  const listener = createServer({ noDelay: true }, (near) => {
    balancer.connections++;
    const far = connect({ port: gateway.server.grpcPort, host: '127.0.0.1', noDelay: true });
    near.on('error', () => far.destroy()).pipe(far);
    far.on('error', () => near.destroy()).pipe(near);
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void listener.close());
  balancer.address = `127.0.0.1:${listener.address().port}`;
  return balancer;
}

function ownClient(service, address) {
  const { client, close } = createRemoteClient(service, {
    url: `http://${address}`,
    apiKey: API_KEY,
    timeoutMs: 30_000,
  });
  onTestFinished(close);
  return client;
}

const CALLERS = {
  "Feedmesh's own client"(address) {
    const graph = ownClient(GraphService, address);
    return () => graph.getFollowCounts({ userId: 'a' });
  },
  'a grpc-js client'(address) {
    const client = new grpc.Client(address, grpc.credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
    onTestFinished(() => client.close());
    const metadata = grpc.Metadata.fromHttp2Headers({ authorization: `Bearer ${API_KEY}` });
    const request = toBinary(GetFollowCountsRequestSchema, create(GetFollowCountsRequestSchema, { userId: 'a' }));
    const path = '/feedmesh.v1.GraphService/GetFollowCounts';
    return () => promisify(client.makeUnaryRequest.bind(client))(path, Buffer.from, Buffer.from, request, metadata);
  },
};

test.each(Object.keys(CALLERS))('%s under steady calls moves to new connections, and no call fails', async (name) => {
  const balancer = await startBalancer();
  const call = CALLERS[name](balancer.address);
  const giveUpAt = Date.now() + 20_000;
  const keepCalling = async () => {
    while (balancer.connections < 4 && Date.now() < giveUpAt) await call();
  };
  await Promise.all(Array.from({ length: 8 }, keepCalling));
  expect(balancer.connections).toBeGreaterThanOrEqual(4);
});

test('a stream and a slow call outlive the age of their connections', async () => {
  const { api } = gateway;
  const balancer = await startBalancer();
  const leaving = new AbortController();
  onTestFinished(() => leaving.abort());
  const timeline = ownClient(TimelineService, balancer.address);
  const stream = timeline.watchHomeTimeline({ userId: 'reader' }, { signal: leaving.signal });
  await stream.next();
  await api.admin.pauseDelivery({});
  await api.post('other');
  const waiting = ownClient(AdminService, balancer.address).waitForDelivery({});

  await expect
    .poll(() => timeline.getUserTimeline({ authorId: 'reader' }).then(() => balancer.connections))
    .toBeGreaterThanOrEqual(5);
  await api.admin.resumeDelivery({});
  await waiting;
  const id = await api.post('reader');
  expect((await stream.next()).value.items.map(({ post }) => post.id)).toEqual([id]);
});
