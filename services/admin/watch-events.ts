import { fromBinary, type MessageInitShape } from '@bufbuild/protobuf';
import { EventBatchSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import {
  type Event,
  EventKind,
  type WatchEventsRequest,
  type WatchEventsResponseSchema,
} from '../../gen/feedmesh/v1/event_pb.ts';
import type { ChangeFollower } from '../model/events.ts';
import { invalidField } from '../model/fields.ts';
import { PageTokens } from '../model/page-token.ts';
import { Watchers } from '../platform/change-log/watchers.ts';
import { Failure } from '../platform/errors.ts';
import type { EventLog } from '../platform/event-log/event-log.ts';
import type { Platform } from '../platform/platform.ts';

const BATCHES_A_READ = 32;
/** A message ends with the batch that passes this, which keeps it under the 4 MiB that gRPC clients take. */
const EVENTS_A_MESSAGE = 1000;

type Watch = (
  request: WatchEventsRequest,
  signal: AbortSignal,
) => AsyncIterable<MessageInitShape<typeof WatchEventsResponseSchema>>;

const expired = (): Failure =>
  new Failure(
    ErrorReason.PAGE_TOKEN_EXPIRED,
    'events after resume_token are gone; start again without it',
    'resume_token',
  );

export function createEventWatch(
  { events: eventLog, background, tokenCipher }: Platform,
  follower: ChangeFollower,
): Watch {
  const tokens = new PageTokens(tokenCipher, 'events');
  const watchers = new Watchers<undefined>(follower, background);
  follower.listen({
    apply(change) {
      if (!watchers.isEmpty && change.case === 'eventsLogged' && change.value.counts.events) watchers.wake(() => true);
    },
    reset() {},
  });

  return async function* (request, signal) {
    if (request.kinds.some((kind) => !kind || !(kind in EventKind))) throw invalidField('kinds', 'has an unknown kind');
    const kinds = new Set(request.kinds);
    let position = await startOf(eventLog, tokens, request);
    yield* watchers.watch(undefined, signal, async () => {
      const batches = await eventLog.readAfter(position, BATCHES_A_READ);
      if (batches.length === 0 && (await hasExpired(eventLog, position))) throw expired();
      const events: Event[] = [];
      for (const { number, bytes } of batches) {
        if (number !== position + 1) throw expired();
        events.push(...fromBinary(EventBatchSchema, bytes).events.filter(({ kind }) => !kinds.size || kinds.has(kind)));
        position = number;
        if (events.length >= EVENTS_A_MESSAGE) break;
      }
      const message = { events, resumeToken: tokens.write({ case: 'logOffset', value: position }) };
      return { message, isNews: events.length > 0, hasMore: batches.length > 0 };
    });
  };
}

/** For a position that seems to be the end. */
async function hasExpired(eventLog: EventLog, position: number): Promise<boolean> {
  return (await eventLog.end()) > position && (await eventLog.readAfter(position, 1)).length === 0;
}

async function startOf(
  eventLog: EventLog,
  tokens: PageTokens,
  { resumeToken, fromStart }: WatchEventsRequest,
): Promise<number> {
  const end = await eventLog.end();
  if (resumeToken === '') {
    const [first] = fromStart ? await eventLog.readAfter(0, 1) : [];
    return first ? first.number - 1 : end;
  }
  const position = tokens.read(resumeToken, 'logOffset', { field: 'resume_token' });
  // As after a restore from a backup.
  if (position > end) throw expired();
  return position;
}
