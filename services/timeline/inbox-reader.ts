import type { Hydrator, ReadContext } from '../hydration/hydrator.ts';
import type { ChangeFollower } from '../model/events.ts';
import type { Inbox, Inboxes, InboxRequest } from './store/inboxes.ts';
import type { Moment, Unpushed } from './unpushed.ts';
import type { UnpushedTracker } from './unpushed-tracker.ts';

/** An inbox, with what is needed to know which posts it lacks. */
export interface Snapshot {
  inbox: Inbox | undefined;
  unpushed: Unpushed;
  askedAt: Moment;
}

/** Opens a reader's read. The inboxes of all waiting reads share the change log's round trip to Redis. */
export class InboxReader {
  constructor(
    private readonly inboxes: Inboxes,
    private readonly tracker: UnpushedTracker,
    private readonly hydrator: Hydrator,
    private readonly follower: ChangeFollower,
  ) {}

  /** `snapshot` is undefined if the change log is unavailable, as `unpushed` is then unknown. */
  async openRead(request: InboxRequest): Promise<{ read: ReadContext; snapshot: Snapshot | undefined }> {
    const fetching = this.follower.syncAndFetch(this.fetchSnapshots, request).catch(() => undefined);
    return { read: await this.hydrator.openRead(request.userId), snapshot: await fetching };
  }

  private readonly fetchSnapshots = async (requests: InboxRequest[]): Promise<Snapshot[]> => {
    const unpushed = this.tracker.current;
    const askedAt = unpushed.now;
    return (await this.inboxes.read(requests)).map((inbox) => ({ inbox, unpushed, askedAt }));
  };
}
