import { create } from '@bufbuild/protobuf';
import { type Timestamp, TimestampSchema, timestampFromMs } from '@bufbuild/protobuf/wkt';
import type { Record } from '../../gen/feedmesh/v1/record_pb.ts';
import { invalidField, pastTimeMs } from './fields.ts';

/** The stamp of what was imported without a time. Everything else is newer. */
export const UNDATED = 1;

/** In microseconds, like the stamps of live writes, so that the two compare. */
export function stampOf(field: string, time: Timestamp | undefined): number {
  return time ? Math.max(UNDATED, pastTimeMs(field, time) * 1000 + (Math.floor(time.nanos / 1000) % 1000)) : UNDATED;
}

/** A removal is stamped one higher, so that it wins a tie. */
export function stampOfRecord({ time, removed }: Record): number {
  if (removed && !time) throw invalidField('time', 'is required for a removal');
  return stampOf('time', time) + Number(removed);
}

/** The fields of a record that `stampOfRecord` reads back as this stamp. */
export function recordVersion(stamp: number, removed: boolean): { time: Timestamp | undefined; removed: boolean } {
  if (stamp === UNDATED) return { time: undefined, removed };
  const micros = stamp - Number(removed);
  const time = create(TimestampSchema, { seconds: BigInt(Math.floor(micros / 1e6)), nanos: (micros % 1e6) * 1000 });
  return { time, removed };
}

/** For display, to the millisecond. */
export function timeOfStamp(stamp: number): Timestamp | undefined {
  return stamp > UNDATED ? timestampFromMs(Math.floor(stamp / 1000)) : undefined;
}
