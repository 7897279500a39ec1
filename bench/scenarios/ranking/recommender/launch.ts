import { once } from 'node:events';
import { LOOPBACK } from '../../../load/client.ts';
import type { Cleanups } from '../../../setup/cleanups.ts';
import { forkServer } from '../../../setup/fork-server.ts';
import type { Conduct } from './server.ts';

export interface Recommender {
  url: string;
  /** Returns once every further call is met this way. */
  behave(conduct: Conduct): Promise<void>;
}

export async function launchRecommender(first: Conduct, cleanups: Cleanups): Promise<Recommender> {
  const { child, port } = await forkServer(new URL('./server.js', import.meta.url), first, cleanups);
  return {
    url: `http://${LOOPBACK}:${port}`,
    async behave(conduct) {
      child.send(conduct);
      await once(child, 'message');
    },
  };
}
