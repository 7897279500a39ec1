import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Feedmesh } from '../../client/index.ts';
import { Visibility } from '../../gen/feedmesh/v1/post_pb.ts';
import { describeError, useApi } from '../api.ts';
import { useWhileVisible } from '../hooks/use-while-visible.ts';
import { Problem } from '../ui/states.tsx';

const SECONDS = 60;
const READS_A_SECOND = 20;
const READS_A_POST = 40;
// Users of its own, and posts for followers only, keep the traffic out of everyone else's feeds and off the boards.
const AUTHOR = 'console-traffic-author';
const READERS = Array.from({ length: 10 }, (_, index) => `console-traffic-reader-${index + 1}`);

export function TrafficSwitch(): VNode {
  const api = useApi();
  const [endsAt, setEndsAt] = useState<number>();
  const [error, setError] = useState('');

  useWhileVisible(
    async (signal) => {
      if (endsAt === undefined) return;
      setError('');
      await sendTraffic(api, endsAt, signal).catch((thrown) => signal.aborted || setError(describeError(thrown)));
      if (!signal.aborted) setEndsAt(undefined);
    },
    [endsAt],
  );

  return (
    <div class="traffic">
      <label>
        <input
          type="checkbox"
          role="switch"
          checked={endsAt !== undefined}
          aria-checked={endsAt !== undefined}
          onChange={({ currentTarget }) => setEndsAt(currentTarget.checked ? Date.now() + SECONDS * 1000 : undefined)}
        />
        <span>
          <b>Send demo traffic</b>{' '}
          <span class="muted">
            Real calls from this page, as users of its own: up to {READS_A_SECOND} reads a second and a post every{' '}
            {READS_A_POST / READS_A_SECOND} s, for {SECONDS} seconds.
          </span>
        </span>
      </label>
      <Problem text={error} />
    </div>
  );
}

/** One call at a time, so a slow server gets fewer. The first failure ends it. */
async function sendTraffic({ graph, publish, timeline }: Feedmesh, endsAt: number, signal: AbortSignal): Promise<void> {
  const isOn = (): boolean => !signal.aborted && Date.now() < endsAt;
  for (const userId of READERS) if (isOn()) await graph.follow({ userId, targetId: AUTHOR }, { signal });
  for (let reads = 0; isOn(); reads++) {
    const pause = new Promise((resolve) => setTimeout(resolve, 1000 / READS_A_SECOND));
    if (reads % READS_A_POST === 0) {
      const post = { authorId: AUTHOR, text: 'Demo traffic from the console.', visibility: Visibility.FOLLOWERS };
      await publish.createPost(post, { signal });
    }
    await timeline.getHomeTimeline({ userId: READERS[reads % READERS.length] }, { signal });
    await pause;
  }
}
