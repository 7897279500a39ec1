import { type Timestamp, timestampDate } from '@bufbuild/protobuf/wkt';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';

const MINUTE_MS = 60_000;

export function Time({ of }: { of: Timestamp | undefined }): VNode | null {
  const [, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick(Date.now()), MINUTE_MS);
    return () => clearInterval(timer);
  }, []);
  if (!of) return null;
  const date = timestampDate(of);
  return (
    <time class="muted" dateTime={date.toISOString()} title={date.toLocaleString()}>
      {ageOf(date)}
    </time>
  );
}

function ageOf(date: Date): string {
  const minutes = Math.floor((Date.now() - date.getTime()) / MINUTE_MS);
  if (minutes < 1) return 'now';
  if (minutes < 60) return `${minutes} min`;
  if (minutes < 48 * 60) return `${Math.floor(minutes / 60)} h`;
  return date.toLocaleDateString(undefined, { dateStyle: 'medium' });
}
