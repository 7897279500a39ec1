import { create } from '@bufbuild/protobuf';
import type { EdgeChange } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import { type Event, type EventKind, EventSchema } from '../../gen/feedmesh/v1/event_pb.ts';
import { digestOf } from '../platform/bytes.ts';
import { type Edge, PENDING } from '../platform/edges/edge-store.ts';
import { hasIncomingRow, pairName } from '../platform/edges/versions.ts';
import { hadNoEffect, type Settled } from '../platform/edges/write.ts';
import { madeId } from './fields.ts';
import { recordVersion } from './source-time.ts';
import { DAY_MS } from './time.ts';

const AGAIN_WITHIN_MICROS = 30 * DAY_MS * 1000;
/** A stamp from here up is no time, and says that nothing can follow. */
export const FINAL_VERSION = 2 ** 52;

type EventFields = Partial<Omit<Event, '$typeName' | 'id' | 'kind' | 'time'>>;

/** `version` is a stamp. The same version of the same thing always gets the same id. */
export function eventOf(kind: EventKind, version: number, fields: EventFields): Event {
  const { time } = recordVersion(version >= FINAL_VERSION ? Date.now() * 1000 : version, false);
  const event = create(EventSchema, { ...fields, kind, time });
  event.id = madeId(digestOf(`${kind}:${version}`, event.userId, event.targetId, event.postId, event.commentId));
  return event;
}

export interface Outcome {
  edge: Edge;
  undone: boolean;
  again: boolean;
  /** The edge is a follow request that its target approved. */
  approved?: boolean;
}

/** What these changes did. A retry gives nothing, as the first attempt has its own entry, nor does an undo of nothing. */
export function outcomesOf(changes: readonly EdgeChange[], { current, removed }: Settled): Outcome[] {
  const ended = new Set(removed.filter(hasIncomingRow).map(pairName));
  const undoing = (edge: Edge): Outcome[] => [{ edge, undone: true, again: false }];
  return changes.flatMap((change): Outcome[] => {
    const { stamp, replacedStamp, replacedSegment } = change;
    const edge = current.get(pairName(change)) ?? change;
    if (stamp === replacedStamp || hadNoEffect(change, edge)) return [];
    if (!hasIncomingRow(change)) return ended.has(pairName(change)) ? undoing(change) : [];
    const again = replacedSegment === PENDING || stamp - replacedStamp < AGAIN_WITHIN_MICROS;
    // An approval is the only write whose version directly follows the request's.
    const approved = replacedSegment === PENDING && stamp === replacedStamp + 1;
    // An undo that has overtaken this change may have found nothing to undo.
    return [{ edge: change, undone: false, again, approved }, ...(hasIncomingRow(edge) ? [] : undoing(edge))];
  });
}
