import { setImmediate as nextTurn } from 'node:timers/promises';
import pLimit from 'p-limit';
import { ErrorReason } from '../../../gen/feedmesh/v1/error_pb.ts';
import type { Background } from '../background.ts';
import { Failure, isUnavailable } from '../errors.ts';
import type { LogFollower } from './follower.ts';

const FOLLOW_INTERVAL_MS = 50;
/** A stream looks for news this often unasked, which also keeps proxies from closing it. */
export const HEARTBEAT_MS = 25_000;
const RETRY_MS = 2000;
/** One post can wake every stream. They take turns, so that other calls get theirs. */
const LOOKS_AT_ONCE = 128;

export interface Look<Message> {
  message: Message;
  /** Otherwise the message is sent only as a heartbeat. */
  isNews: boolean;
  hasMore: boolean;
}

interface Watcher<Interest> {
  interest: Interest;
  isDue: boolean;
  resume?(): void;
}

/** Streams that sleep until the change log says that they may have news, and then read it like any other call. */
export class Watchers<Interest> {
  private readonly watchers = new Set<Watcher<Interest>>();
  private readonly limit = pLimit(LOOKS_AT_ONCE);

  constructor(follower: LogFollower<unknown>, background: Background) {
    follower.listen({ apply() {}, reset: () => this.wake(() => true) });
    background.repeat('following the change log', FOLLOW_INTERVAL_MS, async () => {
      if (!this.isEmpty) await follower.sync();
    });
  }

  get isEmpty(): boolean {
    return this.watchers.size === 0;
  }

  wake(isConcerned: (interest: Interest) => boolean): void {
    for (const watcher of this.watchers) {
      if (!isConcerned(watcher.interest) || watcher.isDue) continue;
      watcher.isDue = true;
      watcher.resume?.();
    }
  }

  /** The first look is always sent, and its failure ends the stream. Later ones outlast an outage. */
  async *watch<Message>(
    interest: Interest,
    signal: AbortSignal,
    look: () => Promise<Look<Message>>,
  ): AsyncIterable<Message> {
    const watcher: Watcher<Interest> = { interest, isDue: false };
    const resume = (): void => watcher.resume?.();
    signal.addEventListener('abort', resume);
    this.watchers.add(watcher);
    try {
      for (let beatAt: number | undefined; !signal.aborted;) {
        const found = await this.limit(async () => {
          watcher.isDue = false;
          return signal.aborted ? undefined : look();
        }).catch((error: unknown) => {
          if (beatAt === undefined || !isPassing(error)) throw error;
          return undefined;
        });
        if (found && (found.isNews || performance.now() >= (beatAt ?? 0))) {
          // Spread, or streams that were opened together would beat together.
          beatAt = performance.now() + HEARTBEAT_MS * (0.8 + 0.2 * Math.random());
          yield found.message;
        }
        // Embedded stores answer at once, so a long backlog would otherwise hold up every other call.
        if (found?.hasMore || signal.aborted) await nextTurn();
        else if (!found) await sleep(watcher, RETRY_MS * (0.5 + Math.random()));
        else if (!watcher.isDue) await sleep(watcher, (beatAt as number) - performance.now());
      }
    } finally {
      this.watchers.delete(watcher);
      signal.removeEventListener('abort', resume);
    }
  }
}

function sleep(watcher: Watcher<unknown>, ms: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, Math.max(0, Math.ceil(ms)));
    watcher.resume = () => resolve(clearTimeout(timer));
  });
}

function isPassing(error: unknown): boolean {
  return isUnavailable(error) || (error instanceof Failure && error.reason === ErrorReason.OVERLOADED);
}
