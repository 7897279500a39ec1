import { Code, ConnectError } from '@connectrpc/connect';
import { useState } from 'preact/hooks';
import type { GetStatusResponse } from '../../gen/feedmesh/v1/status_pb.ts';
import { describeError, useApi } from '../api.ts';
import { useWhileVisible } from '../hooks/use-while-visible.ts';
import { type Sample, sampleBetween } from './samples.ts';

const PAUSE_MS = 1000;
const TIMEOUT_MS = 5000;
const KEPT_SECONDS = 300;
/** Asking again would not help. */
const FINAL = [Code.PermissionDenied, Code.Unimplemented];

interface History {
  /** The latest that came. */
  status?: GetStatusResponse;
  samples: Sample[];
  error: string;
}

/** Polls while the tab is visible. A hidden spell or a failure leaves a gap in the samples, not an average over it. */
export function useStatus(): History {
  const { admin } = useApi();
  const [history, setHistory] = useState<History>({ samples: [], error: '' });

  useWhileVisible(async (signal) => {
    let before: GetStatusResponse | undefined;
    while (!signal.aborted) {
      try {
        const status = await admin.getStatus({}, { signal, timeoutMs: TIMEOUT_MS });
        const sample = sampleBetween(before, status, Date.now() / 1000);
        const isKept = ({ seconds }: Sample): boolean =>
          seconds > sample.seconds - KEPT_SECONDS && seconds < sample.seconds;
        setHistory(({ samples }) => ({ status, samples: [...samples.filter(isKept), sample], error: '' }));
        before = status;
      } catch (thrown) {
        if (signal.aborted) return;
        before = undefined;
        setHistory((old) => ({ ...old, error: describeError(thrown) }));
        if (FINAL.includes(ConnectError.from(thrown).code)) return;
      }
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    }
  }, []);
  return history;
}
