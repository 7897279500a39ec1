import type { DescMethod } from '@bufbuild/protobuf';
import { AdminService } from '../gen/feedmesh/v1/admin_pb.ts';
import { NotificationService } from '../gen/feedmesh/v1/notification_pb.ts';
import type { Request } from './request.ts';

const { markSeen, markRead } = NotificationService.method;

/**
 * Listed, so that a new call is not repeated until someone has thought about it. A second `backup` writes another
 * file, `replayDeadLetters` takes the next letters, and `rebuildInbox` starts over.
 */
const REPEATABLE_ADMIN_CALLS: ReadonlySet<string> = new Set<keyof typeof AdminService.method>([
  'waitForDelivery',
  'pauseDelivery',
  'resumeDelivery',
  'setDeliveryMode',
  'bulkLoad',
  'finishBulkLoad',
  'setPostStatus',
  'setAccountStatus',
  'eraseUser',
  'import',
  'export',
  'explain',
  'getRebuild',
  'cancelRebuild',
  'getRollout',
  'setRollout',
  'verify',
  'listDeadLetters',
  'getStatus',
]);

/** Outside AdminService, a write sets a state or carries a request id. */
export function isRepeatable(method: DescMethod, request: Request): boolean {
  if (method.parent === AdminService) return REPEATABLE_ADMIN_CALLS.has(method.localName);
  // Without a token these mark up to now, so a repeat would mark what has arrived since.
  if (method === markSeen || method === markRead) return Boolean(request.resumeToken);
  // The page that was lost is marked as seen, so a repeat would quietly pass over its posts.
  return request.markSeen !== true;
}
