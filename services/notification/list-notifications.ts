import {
  type ListNotificationsRequest,
  ListNotificationsResponseSchema,
} from '../../gen/feedmesh/v1/notification_pb.ts';
import { checkId, pageSizeOf } from '../model/fields.ts';
import { fillPage, readIndexes } from '../model/fill-page.ts';
import { PageTokens } from '../model/page-token.ts';
import { encodeWire } from '../model/wire.ts';
import { type Group, latestFirst } from './groups.ts';
import { writeResumeToken } from './marks.ts';
import type { Parts } from './parts.ts';
import { presentNotifications } from './reading/present.ts';
import type { Sighting } from './reading/sightings.ts';
import { Tray } from './reading/tray.ts';

export async function listNotifications(parts: Parts, request: ListNotificationsRequest): Promise<Uint8Array> {
  const { userId } = request;
  checkId('user_id', userId);
  const size = pageSizeOf(request.pageSize, parts.settings);
  const tokens = new PageTokens(parts.platform.tokenCipher, 'notifications', userId);
  const position = request.pageToken ? tokens.read(request.pageToken, 'notification') : undefined;
  const tray = await Tray.open(parts, userId);
  const groups = tray.groups.filter((group) => !position || latestFirst(position, group) < 0);

  const [page] = await Promise.all([readGroups(tray, groups, size), position ? undefined : tray.countAhead(size)]);
  const firstPageOffset = position?.firstPageOffset ?? tray.position;
  const [notifications, unseenCount] = await Promise.all([
    presentNotifications(tray, page),
    position ? 0 : tray.countUnseen(),
  ]);
  const isFull = notifications.length === size || notifications.length < page.length;
  const after = isFull ? page[notifications.length - 1]?.group : undefined;
  const rest = encodeWire(ListNotificationsResponseSchema, {
    nextPageToken:
      after && (await tray.hasGroupsAfter(after))
        ? tokens.write({ case: 'notification', value: { ...after, firstPageOffset } })
        : '',
    unseenCount,
    resumeToken: writeResumeToken(parts, userId, firstPageOffset),
  });
  return Buffer.from(notifications.join('') + rest, 'latin1');
}

async function readGroups(tray: Tray, groups: readonly Group[], size: number): Promise<Sighting[]> {
  const { items } = await fillPage({
    size,
    after: -1,
    read: readIndexes(groups.length),
    async select(indexes) {
      const visible = await tray.show(indexes.map((index) => groups[index] as Group));
      return indexes.map((index) => visible.find(({ group }) => group === groups[index]));
    },
  });
  return items;
}
