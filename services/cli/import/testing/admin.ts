import type { MessageInitShape } from '@bufbuild/protobuf';
import { createClient, createRouterTransport } from '@connectrpc/connect';
import {
  AdminService,
  type BulkLoadRequest,
  type ImportRequest,
  type LoadOutcomeSchema,
} from '../../../../gen/feedmesh/v1/admin_pb.ts';

export type FakeAdmin = ReturnType<typeof createFakeAdmin>;

/** Adds every row but self-follows. `beforeLoad` may delay or fail a call. */
export function createFakeAdmin(beforeLoad?: (callNumber: number) => void | Promise<void>) {
  const requests: BulkLoadRequest[] = [];
  const imports: ImportRequest[] = [];
  const finishedLoadIds: string[] = [];
  const transport = createRouterTransport((router) =>
    router.service(AdminService, {
      async bulkLoad(request) {
        const callNumber = requests.push(request);
        await beforeLoad?.(callNumber);
        return { follows: loadFollows(request), posts: { added: request.posts.length } };
      },
      async import(request) {
        const callNumber = imports.push(request);
        await beforeLoad?.(callNumber);
        return { outcome: { added: request.records.length } };
      },
      finishBulkLoad({ loadId }) {
        finishedLoadIds.push(loadId);
        return {};
      },
    }),
  );
  return { client: createClient(AdminService, transport), requests, imports, finishedLoadIds };
}

function loadFollows({ follows }: BulkLoadRequest): MessageInitShape<typeof LoadOutcomeSchema> {
  const rejected = follows.flatMap(({ userId, targetId }, index) =>
    userId === targetId ? [{ index, reason: 'self-follow' }] : [],
  );
  return { added: follows.length - rejected.length, rejected };
}
