import { useRef, useState } from 'preact/hooks';
import { describeError } from '../api.ts';

export interface Action {
  isBusy: boolean;
  /** Of the last run, or ''. */
  error: string;
  /** Never rejects. It does nothing while another run is going, so a double click acts once. */
  run(work: () => Promise<unknown>): Promise<void>;
}

export function useAction(): Action {
  const [state, setState] = useState({ isBusy: false, error: '' });
  const isRunning = useRef(false);
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (isRunning.current) return;
    isRunning.current = true;
    setState({ isBusy: true, error: '' });
    const error = await work().then(() => '', describeError);
    isRunning.current = false;
    setState({ isBusy: false, error });
  }
  return { ...state, run };
}
