import { type ChangeFollower, encodeChange } from '../../model/events.ts';
import type { Platform } from '../../platform/platform.ts';

const SWITCH = ['delivery', 'paused'] as const;
const POLL_INTERVAL_MS = 100;
/** Bounds the effect of a change whose writer could not reach the change log. */
const MAX_CACHE_AGE_MS = 2000;

export async function isDeliveryPaused({ switches }: Platform): Promise<boolean> {
  return (await switches.get(...SWITCH)) !== 0;
}

export async function setDeliveryPaused({ switches, log, background }: Platform, isPaused: boolean): Promise<void> {
  await switches.set(...SWITCH, Number(isPaused));
  await log
    .append(encodeChange({ case: 'pauseChanged', value: true }))
    .catch((error: unknown) => background.warn('announcing a pause of delivery', error));
}

/** Returns a function that resolves once delivery is not paused. No job that calls it starts after a pause has returned. */
export function createPauseWaiter(platform: Platform, follower: ChangeFollower): () => Promise<void> {
  const { background } = platform;
  let cached: { isPaused: Promise<boolean>; loadedAtMs: number } | undefined;
  let waiting: Promise<void> | undefined;
  function invalidate(): void {
    cached = undefined;
  }
  follower.listen({ apply: (change) => void (change.case === 'pauseChanged' && invalidate()), reset: invalidate });

  async function isPaused(): Promise<boolean> {
    await follower.sync().catch(invalidate);
    if (!cached || performance.now() - cached.loadedAtMs > MAX_CACHE_AGE_MS) {
      cached = { isPaused: isDeliveryPaused(platform), loadedAtMs: performance.now() };
      cached.isPaused.catch(invalidate);
    }
    return cached.isPaused;
  }

  async function pollUntilResumed(): Promise<void> {
    do {
      await background.pause(POLL_INTERVAL_MS);
      background.signal.throwIfAborted();
    } while (await isPaused());
  }

  return async () => {
    while (await isPaused()) {
      waiting ??= pollUntilResumed().finally(() => {
        waiting = undefined;
      });
      await waiting;
    }
  };
}
