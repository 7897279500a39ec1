import type { VNode } from 'preact';
import { Loading, Problem } from '../ui/states.tsx';
import { Chart, type Line } from './chart.tsx';
import { BigAuthors, DeadLetters, DeliveryPanel, ExplainPanel, Stores } from './panels.tsx';
import { TrafficSwitch } from './traffic.tsx';
import { useStatus } from './use-status.ts';

const READS: Line[] = [{ label: 'Home pages', read: (sample) => sample.readsPerSecond }];
const LATENCY: Line[] = [
  { label: 'p50', read: (sample) => sample.p50Ms },
  { label: 'p99', read: (sample) => sample.p99Ms },
];
const HITS: Line[] = [
  { label: 'Inbox', read: (sample) => sample.inboxHitPercent },
  { label: 'Post', read: (sample) => sample.postHitPercent },
];

export function Operations(): VNode {
  const { status, samples, error } = useStatus();
  if (!status) return error ? <Problem text={error} /> : <Loading />;
  const lanes = status.lanes.map(
    ({ name }): Line => ({ label: name, read: (sample) => sample.lagSeconds[name] ?? null }),
  );
  const processes = status.reads.length;
  return (
    <div class="operations">
      <header class="operations-head">
        <div>
          <h1>Operations</h1>
          <p class="muted">
            {processes} Timeline {processes === 1 ? 'process' : 'processes'}, measured while this page is open.
          </p>
        </div>
        <TrafficSwitch />
      </header>
      <Problem text={error && `${error} These are the last figures that came.`} />
      <div class={error ? 'charts stale' : 'charts'}>
        <Chart title="Reads a second" unit="/s" ceiling={10} lines={READS} samples={samples} />
        <Chart title="Read latency" unit=" ms" ceiling={10} lines={LATENCY} samples={samples} />
        <Chart title="Fan-out lag" unit=" s" ceiling={1} lines={lanes} samples={samples} />
        <Chart title="Cache hits" unit="%" ceiling={100} lines={HITS} samples={samples} />
      </div>
      <div class={error ? 'panels stale' : 'panels'}>
        <DeliveryPanel status={status} />
        <Stores status={status} />
        <BigAuthors status={status} />
        <DeadLetters status={status} />
        <ExplainPanel />
      </div>
    </div>
  );
}
