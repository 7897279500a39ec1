import { AdminService, DeliveryMode } from '../../gen/feedmesh/v1/admin_pb.ts';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import { PostStatus } from '../../gen/feedmesh/v1/post_pb.ts';
import type { Hydrator } from '../hydration/hydrator.ts';
import { Topic } from '../model/events.ts';
import { checkId, invalidField } from '../model/fields.ts';
import { waitForTopic } from '../model/wait-for-topic.ts';
import { BulkLoads } from '../platform/bulk-loads.ts';
import { Failure } from '../platform/errors.ts';
import { scheduleTask } from '../platform/jobs/schedule-task.ts';
import type { WriteContext } from '../platform/journal/writer.ts';
import type { Platform } from '../platform/platform.ts';
import type { Call } from '../platform/rpc/routes.ts';
import { createRoutes, type Route } from '../platform/rpc/routes.ts';
import { deadLetterLimit, listDeadLetters } from './dead-letters.ts';
import { startErasing } from './erase-user.ts';
import { exportPage } from './export.ts';
import { finishLoad, importRecords, loadBatch } from './import.ts';
import type { Parts } from './parts.ts';
import { type AllOwners, BATCH_TIMEOUT } from './parts.ts';
import { createStatusReader, type StatusOptions } from './status.ts';
import { verifyPage } from './verify.ts';
import { createEventWatch } from './watch-events.ts';

export interface AdminOptions extends StatusOptions, WriteContext {
  hydrator: Hydrator;
  /** Only the embedded deployment has it. */
  backUp: (() => Promise<{ path: string; sizeBytes: number }>) | undefined;
  settings: { sweepIntervalMs: number };
}

export function startAdmin(options: AdminOptions): Route[] {
  const { platform, owners, hydrator, follower, backUp, settings } = options;
  const { publish, graph, timeline } = owners;
  const loads = new BulkLoads(platform);
  const parts: Parts = {
    owners,
    hydrator,
    loads,
    tokenCipher: platform.tokenCipher,
    erase: startErasing(options, owners, settings.sweepIntervalMs),
  };
  scheduleTask(platform, {
    name: 'abandoned_bulk_loads',
    intervalMs: settings.sweepIntervalMs,
    async handle() {
      for (const loadId of await loads.abandoned()) await finishLoad(parts, loadId);
    },
  });
  const pause = async (paused: boolean): Promise<void> => {
    await timeline.storeDeliveryPause({ paused });
  };
  return createRoutes(
    AdminService,
    {
      waitForDelivery: (_, call) => waitForDelivery(platform, owners, call),
      pauseDelivery: () => pause(true),
      resumeDelivery: () => pause(false),
      async setDeliveryMode({ userId, mode }) {
        checkId('user_id', userId);
        if (!mode || !(mode in DeliveryMode)) throw invalidField('mode', 'must be DELIVERY_MODE_AUTO, _PUSH or _PULL');
        await timeline.storeDeliveryMode({ userId, mode });
      },
      async setPostStatus({ postId, status }) {
        checkId('post_id', postId);
        if (!status || !(status in PostStatus))
          throw invalidField('status', 'must be POST_STATUS_PUBLISHED, _IN_REVIEW or _HIDDEN');
        await publish.storePostStatus({ postId, status });
      },
      async setAccountStatus({ userId, status }) {
        checkId('user_id', userId);
        if (status !== AccountStatus.ACTIVE && status !== AccountStatus.SUSPENDED)
          throw invalidField('status', 'must be ACCOUNT_STATUS_ACTIVE or _SUSPENDED');
        await graph.storeAccountStatus({ userId, status });
      },
      eraseUser: ({ userId }) => parts.erase(userId),
      bulkLoad: (request) => loadBatch(parts, request),
      finishBulkLoad: ({ loadId }) => finishLoad(parts, loadId),
      import: async (request) => ({ outcome: (await importRecords(parts, request)).outcome }),
      export: (request) => exportPage(parts, request),
      explain: (request) => timeline.explain(request),
      rebuildInbox: (request) => timeline.rebuildInbox(request),
      getRebuild: (request) => timeline.getRebuild(request),
      cancelRebuild: (request) => timeline.cancelRebuild(request),
      getRollout: (request) => timeline.getRollout(request),
      setRollout: (request) => timeline.setRollout(request),
      verify: (request) => verifyPage(parts, request),
      listDeadLetters: async ({ limit }) => ({
        deadLetters: await listDeadLetters(platform.bus, await hydrator.sync(), limit),
        total: await platform.bus.countDeadLetters(),
      }),
      replayDeadLetters: async ({ limit }) => ({
        replayed: await platform.bus.replayDeadLetters(deadLetterLimit(limit)),
      }),
      watchEvents: createEventWatch(platform, follower),
      getStatus: createStatusReader(options),
      async backup(_, call) {
        if (!backUp)
          throw new Failure(ErrorReason.NOT_EMBEDDED, "back a cluster up with Cassandra's snapshots, or with Export");
        // A backup must not contain the data of a user whose erasure was acknowledged.
        await waitForTopic(platform, call, Topic.erasures);
        return backUp();
      },
    },
    ['waitForDelivery', 'bulkLoad', 'finishBulkLoad', 'import', 'export', 'verify', 'backup'],
  );
}

async function waitForDelivery(platform: Platform, owners: AllOwners, call: Call): Promise<void> {
  // Each step may add entries to the next: an erasure to every topic, and a block or a follow to the follows.
  await waitForTopic(platform, call, Topic.erasures);
  await waitForTopic(platform, call, Topic.marks, Topic.follows, Topic.reactions);
  await waitForTopic(platform, call, Topic.follows, Topic.posts);
  const { graph, interaction, ranking, notification } = owners;
  await Promise.all(
    [graph, interaction, ranking, notification].map((consumer) => consumer?.catchUp({}, BATCH_TIMEOUT)),
  );
}
