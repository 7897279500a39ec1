import { setTimeout as sleep } from 'node:timers/promises';
import { createRandom } from '../../bench/data/random.ts';
import { cpuSecondsOf, peakMegabytesOf } from '../../bench/measure/process.ts';
import { sum } from '../../bench/measure/statistics.ts';
import { formatNumber } from '../../bench/report/table.ts';
import { History } from '../check/history.ts';
import { Caller } from '../load/caller.ts';
import { createCommunity } from '../load/community.ts';
import { FLOOD_DEADLINE_MS, Flood, PAGE_SHARE, WRITE_SHARE } from '../load/flood.ts';
import { Workload } from '../load/workload.ts';
import type { Fleet } from '../sites/fleet.ts';
import type { Fault } from './fault.ts';

const FACTOR = 5;
const SECONDS = 60;
const GOODPUT_GOAL = 0.7;
/** Of the rate at which home pages were served at the peak. */
const PAGE_RATE_GOAL = 0.8;
/** Memory counts as bounded if no process's peak grows by more than this in the second half. */
const MAX_GROWTH = 0.25;
const ROUND_MS = 4000;
const ROUNDS = { least: 14, most: 18 };
/** With less than this share turned away or late, the peak was measured too low, and nothing was overloaded. */
const LEAST_UNSERVED = 0.5;

/** The flood has users of its own, and is not checked. The checked workload goes on beside it. */
export const overload: Fault = {
  name: 'overload',
  async inject({ fleet }, trial) {
    const flood = await prepareFlood(fleet, trial.seed);
    try {
      const peak = await measurePeak(flood);
      const peakMemory = (): number[] => fleet.members.map((member) => peakMegabytesOf(member.process.pid));
      const cpuBefore = cpuSecondsOf(process.pid);
      const [{ offered, good, goodWrites, goodPages, shed }, halfWay] = await Promise.all([
        flood.openLoop(SECONDS * 1000, FACTOR * peak),
        sleep(SECONDS * 500).then(peakMemory),
      ]);
      const memory = peakMemory();
      const growth = Math.max(...memory.map((megabytes, index) => megabytes / (halfWay[index] as number) - 1));
      const [factor, goodput] = [offered / SECONDS / peak, good / SECONDS / peak];
      trial.expect(factor >= 0.95 * FACTOR, `the client offered ${FACTOR} times the peak`);
      trial.expect(1 - good / offered >= LEAST_UNSERVED, 'the servers were overloaded');
      trial.expect(goodput >= GOODPUT_GOAL, `goodput stayed above ${percent(GOODPUT_GOAL)} of the peak`);
      const pageRateShare = goodPages / SECONDS / (PAGE_SHARE * peak);
      trial.expect(
        pageRateShare >= PAGE_RATE_GOAL,
        `home pages kept ${percent(PAGE_RATE_GOAL)} of their rate at the peak`,
      );
      trial.expect(growth <= MAX_GROWTH, `memory grew by at most ${percent(MAX_GROWTH)} in the second half`);
      return [
        `the peak was ${formatNumber(peak)} calls/s, and ${factor.toFixed(1)} times that was offered for ${SECONDS} s`,
        `goodput within ${FLOOD_DEADLINE_MS} ms was ${formatNumber(good / SECONDS)}/s, ${percent(goodput)} of the peak`,
        `writes were ${percent(WRITE_SHARE)} of the offer and ${percent(goodWrites / good)} of the goodput`,
        `home pages were ${percent(PAGE_SHARE)} of the offer and ${percent(goodPages / good)} of the goodput, ${percent(pageRateShare)} of their rate at the peak`,
        `${percent(shed / offered)} of the calls were shed, and ${percent(1 - (shed + good) / offered)} late or failed`,
        `peak RSS was ${formatNumber(Math.max(...memory))} MB in one process and ${formatNumber(sum(memory))} MB in all`,
        `no process's grew by over ${percent(growth)} in the second half`,
        `the client took ${percent((cpuSecondsOf(process.pid) - cpuBefore) / SECONDS)} of a core`,
      ].join('; ');
    } finally {
      flood.close();
    }
  },
};

/** Servers speed up as they warm, so rounds go on while they gain. A last one tries more callers. */
async function measurePeak(flood: Flood): Promise<number> {
  let peak = 0;
  for (let round = 0, isGaining = true; round < ROUNDS.most && (isGaining || round < ROUNDS.least); round++) {
    const rate = await flood.closedLoop(ROUND_MS, 32);
    isGaining = rate > 1.1 * peak;
    peak = Math.max(peak, rate);
  }
  return Math.max(peak, await flood.closedLoop(ROUND_MS, 128));
}

async function prepareFlood(fleet: Fleet, seed: number): Promise<Flood> {
  const random = createRandom(seed, 'flood');
  const [crowd, history] = [createCommunity('flood', random, 100), new History()];
  await new Workload(new Caller(fleet), history, crowd, seed).prepare();
  return new Flood(fleet, crowd, [...history.posts.keys()], random);
}

function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}
