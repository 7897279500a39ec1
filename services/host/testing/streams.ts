import { onTestFinished } from 'vitest';

/** Reads a stream in the background until the test ends. Resolves once its first message has come. */
export async function openStream(watch, request) {
  const leaving = new AbortController();
  onTestFinished(() => leaving.abort());
  const messages = [];
  // Not `expect.poll`: one that loses the race keeps running, and advances the fake timers of later tests.
  const firstMessage = Promise.withResolvers<void>();
  const ended = (async () => {
    for await (const message of watch(request, { signal: leaving.signal })) {
      messages.push(message);
      firstMessage.resolve();
    }
  })();
  await Promise.race([ended, firstMessage.promise]);
  return {
    messages,
    ended,
    all: (field) => messages.flatMap((message) => message[field]),
    /** Returns the token to resume from. */
    async close() {
      leaving.abort();
      await ended.catch(() => {});
      return messages.at(-1).resumeToken;
    },
  };
}
