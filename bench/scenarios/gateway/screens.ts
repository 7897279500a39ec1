import { fromBinary } from '@bufbuild/protobuf';
import { TimelineService, WatchHomeTimelineResponseSchema } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import { runAll, waitUntil } from '../../load/drive.ts';
import { COLD_CONCURRENCY } from '../../load/feed-calls.ts';
import { authorizationOf, connectGateway } from '../../load/gateway.ts';
import { connectGrpc } from '../../load/grpc.ts';
import type { Deployment } from '../../setup/deployment.ts';

export const TRANSPORTS = ['server-sent events', 'gRPC'] as const;
export type Transport = (typeof TRANSPORTS)[number];

interface Message {
  items?: { post?: { id: string } }[];
}

/** Open home streams, and the posts that each is still owed. A post that is not owed, or an ended stream, is a fault. */
export class Screens {
  private readonly owed = new Map<string, { sentAt: number; userIds: Set<string> }>();
  private latencies: number[] = [];
  private outstanding = 0;
  private fault: Error | undefined;
  close: () => void = () => {};

  async open({ httpPort, grpcPort, apiKey }: Deployment, transport: Transport, userIds: string[]): Promise<void> {
    const [gateway, grpc] = [connectGateway(httpPort), connectGrpc(grpcPort, apiKey)];
    this.close = () => {
      gateway.close();
      grpc.close();
    };
    const ended = (): void => this.fail('a stream ended');
    async function watch(userId: string, onMessage: (message: Message) => void): Promise<void> {
      if (transport === 'gRPC') {
        const call = grpc.encode(TimelineService.method.watchHomeTimeline, { userId });
        return grpc.watch(call, (bytes) => onMessage(fromBinary(WatchHomeTimelineResponseSchema, bytes)), ended);
      }
      const response = await gateway.get('/v1/timeline/home/stream', await authorizationOf(userId));
      let rest = '';
      response.setEncoding('utf8').on('error', ended).on('close', ended);
      response.on('data', (text: string) => {
        const lines = (rest + text).split('\n');
        rest = lines.pop() as string;
        for (const line of lines) if (line.startsWith('data:')) onMessage(JSON.parse(line.slice('data:'.length)));
      });
    }
    await runAll(
      userIds,
      COLD_CONCURRENCY,
      (userId) =>
        new Promise<void>((resolve, reject) => {
          watch(userId, (message) => resolve(this.receive(userId, message))).catch(reject);
        }),
    );
  }

  /** Call it just before the post is sent. */
  expect(postId: string, userIds: string[]): void {
    this.owed.set(postId, { sentAt: performance.now(), userIds: new Set(userIds) });
    this.outstanding += userIds.length;
  }

  /** Waits for all that is owed, and returns each arrival's milliseconds since its post was sent. */
  async collect(): Promise<number[]> {
    await waitUntil('every post to reach every screen', async () => this.outstanding === 0 || this.fault !== undefined);
    if (this.fault) throw this.fault;
    const { latencies } = this;
    this.latencies = [];
    return latencies;
  }

  private receive(userId: string, { items = [] }: Message): void {
    for (const { post } of items) {
      const owed = this.owed.get(post?.id ?? '');
      if (!owed?.userIds.delete(userId)) this.fail(`${userId} got ${post?.id} again, or should not have`);
      this.latencies.push(performance.now() - (owed?.sentAt ?? 0));
      this.outstanding--;
    }
  }

  private fail(fault: string): void {
    this.fault ??= new Error(fault);
  }
}
