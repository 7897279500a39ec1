import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, Code, ConnectError } from '@connectrpc/connect';
import type { AdminService } from '../../gen/feedmesh/v1/admin_pb.ts';

export type AdminClient = Client<typeof AdminService>;
export type Connect = () => AdminClient;

export const BATCH_DEADLINE_MS = 2 * 60_000;
const RETRY_DELAYS_MS = [250, 500, 1_000, 2_000, 4_000, 8_000];

const RETRIED_CODES = [Code.Unavailable, Code.Aborted, Code.ResourceExhausted, Code.DeadlineExceeded];
const CAUSES: Partial<Record<Code, string>> = {
  [Code.Unavailable]: 'the server at FEEDMESH_URL is unreachable or unavailable',
  [Code.Aborted]: 'the connection to the server was lost',
  [Code.ResourceExhausted]: 'the server is overloaded, or its request size limit is too low',
  [Code.DeadlineExceeded]: 'the server did not answer in time',
  [Code.Unauthenticated]: 'the server refused the key in FEEDMESH_API_KEY',
  [Code.Unimplemented]: "FEEDMESH_URL is not the HTTP port of a Feedmesh server's admin role",
};

export type Retrier = <Response>(attempt: () => Promise<Response>) => Promise<Response>;

/** Makes the calls of one command, repeating each through passing faults. Its errors are worded for the user. */
export function createRetrier(note: (message: string) => void, delaysMs: number[] = RETRY_DELAYS_MS): Retrier {
  let hasGivenUp = false;
  return async (attempt) => {
    for (let retries = 0; ; retries++) {
      try {
        return await attempt();
      } catch (thrown) {
        const error = ConnectError.from(thrown);
        const cause = `${CAUSES[error.code] ?? 'the server failed the request'} (${error.message})`;
        // Once one call has given up, further waiting only delays the bad news.
        hasGivenUp ||= retries === delaysMs.length || !RETRIED_CODES.includes(error.code);
        if (hasGivenUp) throw new Error(cause);
        if (retries === 0) note(`retrying: ${cause}`);
        await sleep(delaysMs[retries]);
      }
    }
  };
}
