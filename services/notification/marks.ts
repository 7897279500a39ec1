import type { MarkReadRequest, MarkSeenRequest } from '../../gen/feedmesh/v1/notification_pb.ts';
import { checkId, checkIds, invalidField } from '../model/fields.ts';
import { PageTokens } from '../model/page-token.ts';
import { announce } from './announce.ts';
import { unpackGroups } from './group-record.ts';
import { type Group, idOf } from './groups.ts';
import type { Parts } from './parts.ts';

/** Stored names. The other marks are named by their notification's id. */
export const Mark = { seen: 'seen', allRead: 'read' } as const;

export async function markSeen(parts: Parts, request: MarkSeenRequest): Promise<void> {
  if (await raise(parts, request, () => [Mark.seen])) await announce(parts.platform, [request.userId]);
}

export async function markRead(parts: Parts, request: MarkReadRequest): Promise<void> {
  const { userId, notificationIds, all } = request;
  checkIds('notification_ids', notificationIds, parts.settings.maxPageSize);
  if (all && notificationIds.length > 0) throw invalidField('notification_ids', 'cannot be used with all');
  await raise(parts, request, (groups) =>
    all ? [Mark.allRead] : groups.map((group) => idOf(userId, group)).filter((id) => notificationIds.includes(id)),
  );
}

/** No mark goes past what has arrived, whatever the token says. False if there is nothing to mark. */
async function raise(
  parts: Parts,
  { userId, resumeToken }: MarkSeenRequest | MarkReadRequest,
  namesAmong: (groups: Group[]) => string[],
): Promise<boolean> {
  checkId('user_id', userId);
  const upTo = readResumeToken(parts, userId, resumeToken) ?? Infinity;
  const stored = (await parts.store.groupsOf([userId])).get(userId);
  if (!stored || upTo === 0) return false;
  await parts.store.raiseMarks(userId, namesAmong(unpackGroups(stored.record)), Math.min(upTo, stored.position));
  return true;
}

export function writeResumeToken({ platform }: Parts, userId: string, offset: number): string {
  return new PageTokens(platform.tokenCipher, 'notifications', userId).write({ case: 'logOffset', value: offset });
}

/** Returns undefined for an empty `token`. */
export function readResumeToken({ platform }: Parts, userId: string, token: string): number | undefined {
  const tokens = new PageTokens(platform.tokenCipher, 'notifications', userId);
  return token === '' ? undefined : tokens.read(token, 'logOffset', { field: 'resume_token' });
}
