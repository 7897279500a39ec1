import type { PublishClient } from '../hydration/service-clients.ts';
import type { ChangeFollower, ChangeListener, LoggedChange } from '../model/events.ts';
import { keyFrom } from '../model/key.ts';
import type { BulkLoads } from '../platform/bulk-loads.ts';
import { listFailovers } from '../platform/redis/failovers.ts';
import type { Switches } from '../platform/switches/switches.ts';
import type { TimelineStore } from './store/timeline-store.ts';
import { Unpushed } from './unpushed.ts';

interface TrackerOptions {
  publish: PublishClient;
  store: TimelineStore;
  bulkLoads: BulkLoads;
  switches: Switches;
  follower: ChangeFollower;
  maxUndelivered: number;
}

/** Keeps `current` true from the change log, and from the journal when the log has a gap. */
export class UnpushedTracker implements ChangeListener {
  /** Replaced, not emptied, at a gap: reads in progress keep the one that matches their inbox. */
  current: Unpushed;

  constructor(private readonly options: TrackerOptions) {
    this.current = new Unpushed(0, new Map(), options.maxUndelivered);
    options.follower.listen(this);
  }

  apply(change: LoggedChange): void {
    if (change.case !== 'posted' && change.case !== 'pushed' && change.case !== 'leftToPull') return;
    const { authorId } = change.value;
    const key = keyFrom(change.value.key);
    if (change.case === 'leftToPull') this.current.raisePullMark(authorId, key);
    if (change.case === 'posted') this.current.recentPosts.add(authorId, key);
    if (change.case === 'posted') this.current.add(authorId, key);
    else this.current.markDelivered(authorId, key);
  }

  async reset(): Promise<void> {
    const { publish, store, bulkLoads, switches, maxUndelivered } = this.options;
    const { posts, truncated } = await publish.listUndelivered({ limit: maxUndelivered });
    // After the journal: a post that had left it by then had raised its author's mark.
    const [marks, generation, failovers] = await Promise.all([
      store.pullMarks(),
      bulkLoads.generation(),
      listFailovers(switches),
    ]);
    const unpushed = new Unpushed(generation, marks, maxUndelivered, failovers);
    for (const [authorId, own] of Map.groupBy(posts, (post) => post.authorId)) {
      const keys = own.map(({ key }) => keyFrom(key));
      unpushed.addAll(authorId, keys);
    }
    unpushed.isIncomplete = truncated;
    this.current = unpushed;
  }

  /** Forgets posts that the journal no longer has: a late repeat of "posted" has no "pushed" to follow it. */
  async tidy(): Promise<void> {
    const { publish, follower, maxUndelivered } = this.options;
    const unpushed = this.current;
    const known = unpushed.all();
    if (known.length === 0 && !unpushed.isIncomplete) return;
    const { posts, truncated } = await publish.listUndelivered({ limit: maxUndelivered });
    if (truncated) return;
    if (unpushed.isIncomplete) return follower.startAfresh();
    // Any pull mark that these posts raised is in the log by now.
    await follower.sync();
    if (this.current !== unpushed) return;
    const unfinished = new Set(posts.map(({ key }) => keyFrom(key)));
    for (const [authorId, keys] of known) {
      for (const key of keys) if (!unfinished.has(key)) unpushed.markDelivered(authorId, key);
    }
  }
}
