import type { DescMethodServerStreaming, Message } from '@bufbuild/protobuf';
import { type CallOptions, Code } from '@connectrpc/connect';
import { createAsyncIterable } from '@connectrpc/connect/protocol';
import type { Event } from '../gen/feedmesh/v1/event_pb.ts';
import type { Item } from '../gen/feedmesh/v1/post_pb.ts';
import { Attempt, startClock } from './attempt.ts';
import { delayAfter, mayPass, pause } from './backoff.ts';
import { FeedmeshError } from './errors.ts';
import { headersFor, type Link, needsNewToken } from './link.ts';
import { Repeats } from './repeats.ts';
import { type Fields, toRequest } from './request.ts';

export interface WatchOptions extends CallOptions {
  /** Items that the reader has already, such as the page that the token came from. They are not given again. */
  shown?: Item[];
  /** Told of each failure that is ridden out. The next message means that it is over. */
  onInterruption?(error: FeedmeshError): void;
}

type Update = Message & { resumeToken: string; items?: Item[]; events?: Event[] };

/**
 * Joins any number of connections into one stream. Until the first message it gives up as a call does, so that a wrong
 * address is noticed; from then on it outlasts any outage.
 */
export async function* watch(
  link: Link,
  method: DescMethodServerStreaming,
  fields: Fields,
  options: WatchOptions,
): AsyncGenerator<Message, void> {
  const { transport, retry } = link;
  const request = toRequest(method.input, fields);
  const repeats = new Repeats(options.shown);
  const timeLeft = startClock(options);
  // Counted only while a message is awaited, so a slow consumer is not taken for a silent server.
  const patience = (): number => Math.min(timeLeft(), link.silenceMs);
  let wasLive = false;
  let failures = 0;
  let refresh = false;
  while (!options.signal?.aborted) {
    const attempt = new Attempt(options.signal);
    let liveSince = Number.POSITIVE_INFINITY;
    try {
      const { header, message: messages } = await attempt.within(patience(), async () => {
        const headers = await headersFor(link, options, refresh);
        const input = createAsyncIterable([request]);
        return transport.stream(method, attempt.signal, undefined, headers, input, options.contextValues);
      });
      options.onHeader?.(header);
      const updates = (messages as AsyncIterable<Update>)[Symbol.asyncIterator]();
      for (;;) {
        const { done, value: update } = await attempt.within(patience(), () => updates.next());
        if (done) throw new FeedmeshError('the stream ended', Code.Unavailable);
        liveSince = Math.min(liveSince, performance.now());
        wasLive = true;
        refresh = false;
        request.resumeToken = update.resumeToken;
        if (update.items) update.items = repeats.newItems(update.items);
        if (update.events) update.events = repeats.newEvents(update.events);
        yield update;
      }
    } catch (error) {
      attempt.close();
      if (options.signal?.aborted) return;
      if (!(error instanceof FeedmeshError)) throw error;
      const isExpiry: boolean = needsNewToken(link, error) && !refresh;
      refresh ||= isExpiry;
      if (isExpiry) continue;
      // A server that greets and then drops its readers must not be called in a tight loop.
      failures = performance.now() - liveSince > retry.maxDelayMs ? 1 : failures + 1;
      const delayMs = delayAfter(error, failures, retry);
      if (!mayPass(error) || (!wasLive && failures >= retry.attempts) || delayMs >= timeLeft()) throw error;
      options.onInterruption?.(error);
      await pause(delayMs, options.signal);
    } finally {
      attempt.close();
    }
  }
}
