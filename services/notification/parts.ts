import type { Hydrator } from '../hydration/hydrator.ts';
import type { GraphClient, InteractionClient } from '../hydration/service-clients.ts';
import type { PageLimits } from '../model/fields.ts';
import type { Platform } from '../platform/platform.ts';
import type { NotificationStore } from './store/notification-store.ts';

/** What Notification's use cases work with. */
export interface Parts {
  platform: Platform;
  store: NotificationStore;
  graph: GraphClient;
  interaction: InteractionClient;
  hydrator: Hydrator;
  settings: PageLimits;
}
