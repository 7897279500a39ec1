import { sourcesOf } from '../../data/graph.ts';
import { PEAK } from '../../load/arrivals.ts';
import { waitForDelivery } from '../../load/feed-calls.ts';
import { alternate, type ByDesign, DESIGNS, type Design, forBoth } from '../../measure/compare.ts';
import { perCpuSecond, perSecond, type Usage } from '../../measure/cpu.ts';
import { percentile } from '../../measure/statistics.ts';
import { progress } from '../../report/progress.ts';
import { perServingCpuSecond, ratioRow } from '../../report/rows.ts';
import { formatNumber, type Row, type Target } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import type { Deployment } from '../../setup/deployment.ts';
import { HomeRounds } from './rounds.ts';
import { loadLikes, sharedTextbook } from './set-up.ts';
import { HomeTraffic } from './traffic.ts';

const LATENCY_ROUNDS = 2;
export const P99_TARGET: Target = { column: 'feedmesh', bound: 'at most', value: 25 };
export const PER_PEAK_PAGES = `for every ${formatNumber(PEAK.pages)} pages`;

/** Both designs under the same home traffic. */
export class Contest {
  private constructor(
    private readonly bench: Bench,
    private readonly traffic: ByDesign<HomeTraffic>,
    readonly rounds: ByDesign<HomeRounds>,
  ) {}

  /** It ends with rounds of each that are not counted, in which a new server compiles its code. */
  static async start(bench: Bench, name: string, feedmesh: Pick<Deployment, 'grpc' | 'processes'>): Promise<Contest> {
    const likers = await loadLikes(bench);
    const servers = { feedmesh, textbook: await sharedTextbook(bench) };
    const quiet = { ...feedmesh.processes, textbook: servers.textbook.processes.server };
    const traffic = forBoth((design) => new HomeTraffic(bench, name, likers, servers[design].grpc));
    // The textbook's writes are done when its calls return.
    const drains = { feedmesh: () => waitForDelivery(feedmesh.grpc), textbook: async () => {} };
    const rounds = forBoth((design) => {
      const { processes } = servers[design];
      return new HomeRounds(bench.sizes, { traffic: traffic[design], processes, quiet, drain: drains[design] });
    });
    for (const design of DESIGNS) await traffic[design].arrivals.publishFirstPosts();
    await alternate(DESIGNS, bench.sizes.homeRounds, (design) => rounds[design].saturate());
    return new Contest(bench, traffic, rounds);
  }

  saturate(how: 'saturate' | 'saturateInProportion' = 'saturate'): Promise<ByDesign<Usage[]>> {
    progress(`Measuring ${this.bench.sizes.homeRounds} rounds of each`);
    return alternate(DESIGNS, this.bench.sizes.homeRounds, (design) => this.rounds[design][how]());
  }

  /** Each design at half of its own saturated rate. */
  async halfRateRows(saturated: ByDesign<Usage[]>): Promise<Row[]> {
    const rates = forBoth((design) => Math.ceil(medianRate(saturated[design]) / 2));
    progress(`Measuring latency at ${rates.feedmesh} and ${rates.textbook} pages/s`);
    const times = await alternate(DESIGNS, this.latencyRounds, (design) => this.rounds[design].atRate(rates[design]));
    const row = (percent: number): Row => ({
      label: `p${percent} ms at half the saturated rate`,
      figures: forBoth((design) => percentile(times[design].flat(), percent)),
    });
    return [{ label: 'half the saturated rate, pages/s', figures: rates }, row(50), { ...row(99), target: P99_TARGET }];
  }

  /** A page that is shed fails the run, and a write is sent again. */
  get shedCount(): number {
    return this.traffic.feedmesh.arrivals.retrier.refusals;
  }

  get latencyRounds(): number {
    return Math.min(LATENCY_ROUNDS, this.bench.sizes.homeRounds);
  }

  /** What the replies so far were like. */
  replyRows(): Row[] {
    const row = (label: string, figureOf: (traffic: HomeTraffic) => number): Row => ({
      label,
      figures: forBoth((design: Design) => figureOf(this.traffic[design])),
    });
    return [
      row('writes shed, and sent again', ({ arrivals }) => arrivals.retrier.refusals),
      row('bytes per reply', ({ mix }) => mix.replyBytes / mix.pages),
      row('% of reads on later pages', ({ mix }) => (100 * mix.laterPages) / mix.pages),
      row('% of sampled items with likes', ({ ledger }) => ledger.percentOf('withLikes')),
      row('% of sampled items that the reader likes', ({ ledger }) => ledger.percentOf('liked')),
    ];
  }
}

export function medianRate(rounds: Usage[]): number {
  return percentile(rounds.map(perSecond), 50);
}

/** Each design is charged for every process that it uses. The textbook uses neither Cassandra nor NATS. */
export function wholeCostRow({ feedmesh, textbook }: ByDesign<Usage[]>, goal?: number): Row {
  const rates = {
    feedmesh: feedmesh.map((usage) => perCpuSecond(usage, ['server', 'redis', 'cassandra', 'nats'])),
    textbook: textbook.map(perServingCpuSecond),
  };
  return ratioRow(
    'pages per CPU-second: server + redis + cassandra + nats (textbook: server + redis)',
    rates,
    (rate) => rate,
    goal,
  );
}

export function describeLoad({ dataset: { readers, pulled }, sizes }: Bench, per = 'a second'): string {
  const merging = readers.filter((reader) => sourcesOf(reader).some((author) => pulled.has(author)));
  return [
    `${formatNumber(readers.length)} readers`,
    `${formatNumber(sizes.likes)} likes`,
    `${formatNumber((100 * merging.length) / readers.length)}% following a pulled author`,
    `${PEAK.posts} posts and ${PEAK.likes} likes ${per}; median (range) of ${sizes.homeRounds} rounds of ${sizes.homeRoundMs / 1000} s`,
  ].join(', ');
}
