import { NotificationInternalService } from '../../gen/feedmesh/internal/v1/notification_pb.ts';
import { NotificationService } from '../../gen/feedmesh/v1/notification_pb.ts';
import type { ConsumerContext } from '../model/event-flow.ts';
import type { MigrationFolder } from '../platform/migration-files.ts';
import { createRoutes, type Route } from '../platform/rpc/routes.ts';
import { startNotificationConsumer } from './intake/consumer.ts';
import { listNotifications } from './list-notifications.ts';
import { markRead, markSeen } from './marks.ts';
import type { Parts } from './parts.ts';
import { createNotificationWatcher } from './watch-notifications.ts';

export { createCassandraNotificationStore } from './store/cassandra.ts';
export { createEmbeddedNotificationStore } from './store/embedded.ts';
export type { NotificationStore } from './store/notification-store.ts';

export const notificationMigrations: MigrationFolder = {
  owner: 'notification',
  url: new URL('./store/migrations/', import.meta.url),
};

export interface NotificationOptions extends Parts, ConsumerContext {
  settings: Parts['settings'] & { eventBatchMs: number };
}

export function startNotification(parts: NotificationOptions): Route[] {
  const catchUp = startNotificationConsumer(parts, 3 * parts.settings.eventBatchMs);
  return [
    ...createRoutes(NotificationService, {
      listNotifications: (request) => listNotifications(parts, request),
      markSeen: (request) => markSeen(parts, request),
      markRead: (request) => markRead(parts, request),
      watchNotifications: createNotificationWatcher(parts, parts.follower),
    }),
    ...createRoutes(
      NotificationInternalService,
      {
        catchUp: (_, call) => catchUp(call),
        async eraseSome({ userId }) {
          await parts.store.eraseUser(userId);
          return {};
        },
      },
      ['catchUp'],
    ),
  ];
}
