import { useMemo, useRef, useState } from 'preact/hooks';
import type { WatchOptions } from '../../client/index.ts';
import { describeError } from '../api.ts';
import { useWhileVisible } from './use-while-visible.ts';

export interface Watch {
  isLive: boolean;
  /** Why it ended, or ''. The client gets over passing faults by itself. */
  error: string;
}

/**
 * Follows a stream from where a listing's first page left off, and after a hidden spell from where it had got to.
 * Another `first` starts it anew, and none leaves it closed.
 */
export function useWatch<First, Message extends { resumeToken: string }>(
  first: First | undefined,
  tokenOf: (first: First) => string,
  open: (resumeToken: string, options: WatchOptions) => AsyncIterable<Message>,
  onMessage: (message: Message) => void,
): Watch {
  const [watch, setWatch] = useState({ isLive: false, error: '' });
  const position = useMemo(() => first && { token: tokenOf(first) }, [first]);
  const handler = useRef(onMessage);
  handler.current = onMessage;

  useWhileVisible(
    async (signal) => {
      if (!position) return;
      const onInterruption = (): void => setWatch({ isLive: false, error: '' });
      try {
        for await (const message of open(position.token, { signal, onInterruption })) {
          if (signal.aborted) return;
          position.token = message.resumeToken;
          setWatch({ isLive: true, error: '' });
          handler.current(message);
        }
      } catch (thrown) {
        if (!signal.aborted) setWatch({ isLive: false, error: describeError(thrown) });
      }
    },
    [position],
  );
  return watch;
}
