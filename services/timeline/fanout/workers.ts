import type { Registry } from 'prom-client';
import type { FanoutJobSchema } from '../../../gen/feedmesh/internal/v1/jobs_pb.ts';
import { DeliveryMode } from '../../../gen/feedmesh/v1/admin_pb.ts';
import type { GraphClient } from '../../hydration/service-clients.ts';
import { msSincePublished } from '../../model/backlog.ts';
import { type ChangeFollower, encodeChange, FanoutQueue, Jobs } from '../../model/events.ts';
import { keyFrom, timeOf } from '../../model/key.ts';
import { defineJob, type NextPage } from '../../platform/jobs/jobs.ts';
import { RateLimit } from '../../platform/limits/rate-limit.ts';
import type { Platform } from '../../platform/platform.ts';
import type { Inboxes } from '../store/inboxes.ts';
import type { TimelineStore } from '../store/timeline-store.ts';
import { type FollowerPage, type Job, pageSizeOf, visitChunk } from './audience.ts';
import { startCleanUp } from './clean-up.ts';
import { startDelivery } from './delivery.ts';
import { createPauseWaiter } from './pause.ts';
import { FanoutTotals } from './totals.ts';

const CONCURRENCY = { small: 64, large: 4 };

type Progress = Promise<NextPage<typeof FanoutJobSchema> | undefined>;

export interface FanoutOptions {
  platform: Platform;
  follower: ChangeFollower;
  store: TimelineStore;
  inboxes: Inboxes;
  graph: GraphClient;
  metrics: Registry;
  settings: { pullThreshold: number; fanoutChunk: number; fanoutRate: number };
}

/** Delivers each post: it leaves it to be pulled, or pushes it to one chunk of followers for each job. */
export function startFanout(options: FanoutOptions): void {
  const { platform, store, graph, settings } = options;
  const { log, tracer } = platform;
  const totals = new FanoutTotals(options.metrics);
  const waitUntilResumed = createPauseWaiter(platform, options.follower);
  const rate = new RateLimit(settings.fanoutRate, platform.background);
  const deliver = startDelivery(options, totals);

  async function isPulled(authorId: string, counting: Promise<number>): Promise<boolean> {
    const [mode, followerCount] = await Promise.all([store.deliveryMode(authorId), counting]);
    return mode === DeliveryMode.PULL || (mode === DeliveryMode.AUTO && followerCount > settings.pullThreshold);
  }

  async function begin(job: Job): Progress {
    const { authorId, key } = job.post;
    const limit = pageSizeOf(options);
    const scanning = graph.scanFollowers({ userId: authorId, limit, countFirst: true });
    const counting = scanning.then(({ followerCount }) => followerCount);
    if (await isPulled(authorId, counting)) {
      await store.raisePullMark(authorId, timeOf(keyFrom(key)));
      return finish(job, 'leftToPull');
    }
    const firstPage = await scanning;
    return firstPage.followerCount > limit ? toLargeJob(job.cursor) : runChunk(job, firstPage);
  }

  async function runChunk(job: Job, firstPage?: FollowerPage): Progress {
    const deliverPage = async (userIds: string[]): Promise<void> => {
      await rate.take(userIds.length);
      await deliver(userIds, keyFrom(job.post.key));
    };
    const cursor = await visitChunk(options, job, deliverPage, firstPage);
    return cursor.length > 0 ? toLargeJob(cursor) : finish(job, 'pushed');
  }

  function toLargeJob(cursor: Uint8Array): Awaited<Progress> {
    return { queue: FanoutQueue.inbox.large, cursor, traceparent: tracer?.traceparentForJob() ?? '' };
  }

  /** Precedes the end of the job: a process that finds the entry finished must find the outcome in the log. */
  async function finish({ entryId, post }: Job, outcome: 'pushed' | 'leftToPull'): Promise<undefined> {
    await log.append(encodeChange({ case: outcome, value: post }));
    totals.posts[outcome]++;
    totals.delivery.add(msSincePublished({ entryId }));
  }

  for (const lane of ['small', 'large'] as const) {
    defineJob(platform, {
      ...Jobs.fanout,
      queue: FanoutQueue.inbox[lane],
      concurrency: CONCURRENCY[lane],
      async handle(job) {
        // Readers merge undelivered posts, so they do not notice this delay.
        if (lane === 'small') await platform.waitForBatch();
        await waitUntilResumed();
        return lane === 'small' ? begin(job as Job) : runChunk(job as Job);
      },
    });
  }
  startCleanUp(options, waitUntilResumed, (userId) =>
    isPulled(
      userId,
      graph.countFollowers({ userId }).then(({ followers }) => followers),
    ),
  );
}
