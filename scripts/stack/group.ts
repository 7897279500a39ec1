import { setTimeout as sleep } from 'node:timers/promises';
import { type PrivateServer, startPrivateServer } from './private-server.ts';

const FORMING_TIMEOUT_MS = 90_000;

/** Private servers that work as one store. */
export interface ServerGroup {
  /** The variables that point Feedmesh at it. */
  env: Record<string, string>;
  nodes: PrivateServer[];
  stop(): Promise<void>;
}

/** Runs `form`, which starts nodes through `add` and joins them. If it fails, those that it started are stopped. */
export async function formGroup<Formed>(
  form: (add: typeof startPrivateServer) => Promise<Formed>,
): Promise<Formed & Pick<ServerGroup, 'stop'>> {
  const starts: Promise<PrivateServer>[] = [];
  const stop = async (): Promise<void> => {
    await Promise.allSettled(starts.map(async (start) => (await start).stop()));
  };
  try {
    const formed = await form((server, ports) => {
      const start = startPrivateServer(server, ports);
      starts.push(start);
      return start;
    });
    return { ...formed, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

export const urlsOf = (nodes: PrivateServer[]): string => nodes.map((node) => node.url).join(',');

/** Repeats `attempt` until it neither throws nor returns false. */
export async function retryUntil(goal: string, attempt: () => Promise<unknown>): Promise<void> {
  const deadline = performance.now() + FORMING_TIMEOUT_MS;
  let cause: unknown;
  while (performance.now() < deadline) {
    try {
      if ((await attempt()) !== false) return;
    } catch (error) {
      cause = error;
    }
    await sleep(100);
  }
  throw new Error(`Waited ${FORMING_TIMEOUT_MS / 1000} s in vain until ${goal}`, { cause });
}
