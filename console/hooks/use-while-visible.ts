import { useEffect } from 'preact/hooks';

/**
 * Starts `work` whenever the tab is shown, and aborts it when the tab is hidden or `inputs` change. A browser has six
 * HTTP/1.1 connections to a server for all its tabs, so streams left open in three would starve every call.
 */
export function useWhileVisible(work: (signal: AbortSignal) => Promise<void>, inputs: unknown[]): void {
  useEffect(() => {
    let running: AbortController | undefined;
    const follow = (): void => {
      running?.abort();
      running = document.hidden ? undefined : new AbortController();
      if (running) void work(running.signal);
    };
    follow();
    document.addEventListener('visibilitychange', follow);
    return () => {
      document.removeEventListener('visibilitychange', follow);
      running?.abort();
    };
  }, inputs);
}
