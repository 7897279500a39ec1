import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import pLimit from 'p-limit';
import { TimelineInternalService } from '../../../gen/feedmesh/internal/v1/timeline_pb.ts';
import { checkEveryoneOrOne } from '../../model/fields.ts';
import { createRoutes, type Route } from '../../platform/rpc/routes.ts';
import { joinSections, skipEmptySteps } from '../../platform/sections.ts';
import { isDeliveryPaused, setDeliveryPaused } from '../fanout/pause.ts';
import type { InboxReader } from '../inbox-reader.ts';
import type { PersistentTier } from '../persistent-tier.ts';
import { READER_PARTS } from '../store/timeline-store.ts';
import { explain } from './explain.ts';
import type { FeedChecker } from './feed-checker.ts';
import { Rebuilder, type RebuilderOptions } from './rebuilder.ts';
import type { Rollout } from './rollout.ts';

const FEEDS_AT_ONCE = 4;
const BIG_AUTHORS = 20;

interface Parts extends RebuilderOptions {
  inboxReader: InboxReader;
  persistent: PersistentTier;
  rollout: Rollout;
  checker: FeedChecker;
}

/** What Admin asks of Timeline. */
export function startOperations(parts: Parts): Route[] {
  const { platform, store, inboxes, feeds, rollout, checker } = parts;
  const rebuilder = new Rebuilder(parts);
  const allReaders = joinSections(...Array.from({ length: READER_PARTS }, (_, part) => store.scanReaders(part)));
  return createRoutes(TimelineInternalService, {
    storeDeliveryMode: ({ userId, mode }) => store.setDeliveryMode(userId, mode),
    storeDeliveryPause: ({ paused }) => setDeliveryPaused(platform, paused),
    async getDelivery() {
      const [paused, marks] = await Promise.all([isDeliveryPaused(platform), store.pullMarks()]);
      const latest = [...marks].sort(([, a], [, b]) => b - a).slice(0, BIG_AUTHORS);
      return {
        paused,
        bigAuthors: latest.map(([userId, timeMs]) => ({ userId, lastPulledTime: timestampFromMs(timeMs) })),
      };
    },
    eraseSome: ({ userId }) => Promise.all([inboxes.drop(userId), store.eraseUser(userId)]).then(() => ({})),
    explain: (request) => explain(parts, request),
    async rebuildInbox({ userId, everyone }) {
      checkEveryoneOrOne(userId, everyone);
      if (everyone) return { progress: await rebuilder.start() };
      await feeds.rebuild(userId, 'outboxes');
      return { progress: { percent: 100, inboxes: 1 } };
    },
    getRebuild: async () => ({ progress: await rebuilder.progress() }),
    cancelRebuild: async () => ({ progress: await rebuilder.cancel() }),
    getRollout: async () => ({ rollout: await rollout.status() }),
    setRollout: async (request) => ({ rollout: await rollout.set(request) }),
    registerUsers: ({ userIds }) => store.registerUsers(userIds),
    async listReaders(request) {
      const { items, cursor } = await skipEmptySteps(allReaders)(request.cursor);
      return { userIds: items.map(({ userId }) => userId), cursor };
    },
    async verifySome({ ids, repair }) {
      const findings = await pLimit(FEEDS_AT_ONCE).map(ids, (userId) => checker.verify(userId, repair));
      // So that the roll-out's gate has these comparisons, whichever replica is asked next.
      await rollout.status();
      return { findings: findings.flat() };
    },
  });
}
