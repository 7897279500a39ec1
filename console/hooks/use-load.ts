import { useEffect, useState } from 'preact/hooks';
import { describeError } from '../api.ts';

/** Loads again when `inputs` change, keeping the old value meanwhile. */
export function useLoad<Value>(load: () => Promise<Value>, inputs: unknown[]): { value?: Value; error: string } {
  const [state, setState] = useState<{ value?: Value; error: string }>({ error: '' });
  useEffect(() => {
    let isWanted = true;
    load().then(
      (value) => isWanted && setState({ value, error: '' }),
      (thrown) => isWanted && setState({ error: describeError(thrown) }),
    );
    return () => {
      isWanted = false;
    };
  }, inputs);
  return state;
}
