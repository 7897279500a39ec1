import { packViewer } from '../../../services/hydration/accounts.ts';
import { POSTS, VIEWERS } from '../../../services/hydration/loaders.ts';
import { contentOf } from '../../data/content.ts';
import type { Dataset } from '../../data/dataset.ts';
import { idsOf } from '../../data/graph.ts';
import { createNaiveFeed } from '../../data/naive-feed.ts';
import { readCounter } from '../../measure/counter.ts';
import { perSecond } from '../../measure/cpu.ts';
import { sum } from '../../measure/statistics.ts';
import { costRatioRow, cpuRows, spreadRow } from '../../report/rows.ts';
import { formatNumber, type Row, type Table } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import { NO_WARMING, type Settings } from '../../setup/deployment.ts';
import { PAGE_SIZE } from '../../sizes.ts';
import { Contest, describeLoad, PER_PEAK_PAGES, wholeCostRow } from './contest.ts';
import { DEEPEST_PAGE } from './page-mix.ts';
import { loadLikes, sharedTextbook, warmRedis } from './set-up.ts';

const TARGET_RATIO = 3;
const TIMES_THE_CACHE = 10;
const MEBIBYTE = 2 ** 20;

interface WorkingSet {
  label: string;
  count: number;
  mebibytes: number;
  share: number;
}

/** `home`, on a process whose caches hold at most a tenth of the readers and a tenth of the posts that they read. */
export async function runHomeWide(bench: Bench): Promise<Table[]> {
  await loadLikes(bench);
  await warmRedis(bench);
  await sharedTextbook(bench);
  const sets = workingSetsOf(bench.dataset);
  const cacheMb = computeWideCacheMb(bench.dataset);
  const cluster = await bench.cluster(getWideSettings(bench.dataset));
  const contest = await Contest.start(bench, 'home-wide', cluster);
  const rounds = await contest.saturate();
  const latencyRows = await contest.halfRateRows(rounds);
  const proportional = await contest.saturate('saturateInProportion');
  const lookups = (result: string): Promise<number> =>
    readCounter(cluster, `feedmesh_post_cache_reads_total{result="${result}"}`);
  const [hits, misses] = await Promise.all([lookups('hit'), lookups('miss')]);

  const sizeRow = ({ label, count, mebibytes, share }: WorkingSet): Row => ({
    label,
    figures: { count, 'MiB needed': mebibytes, 'MiB of cache': share * cacheMb, times: mebibytes / (share * cacheMb) },
  });
  return [
    {
      title: describeLoad(bench),
      rows: [
        costRatioRow(rounds),
        wholeCostRow(rounds),
        spreadRow('pages/s', rounds, perSecond),
        ...cpuRows('page', rounds),
        ...latencyRows,
        ...contest.replyRows(),
        { label: "% of posts found in the process's cache", figures: { feedmesh: (100 * hits) / (hits + misses) } },
      ],
    },
    {
      title: describeLoad(bench, PER_PEAK_PAGES),
      rows: [
        costRatioRow(proportional, TARGET_RATIO, ', scaled writes'),
        wholeCostRow(proportional),
        spreadRow('pages/s', proportional, perSecond),
        ...cpuRows('page', proportional),
      ],
    },
    { title: `the working set, with FEEDMESH_CACHE_MB=${formatNumber(cacheMb)}`, rows: sets.map(sizeRow) },
  ];
}

export function getWideSettings(dataset: Dataset): Settings {
  return { ...NO_WARMING, FEEDMESH_CACHE_MB: String(computeWideCacheMb(dataset)) };
}

/** The value of FEEDMESH_CACHE_MB at which no cache holds over a tenth of its working set. */
function computeWideCacheMb(dataset: Dataset): number {
  const neededMb = Math.min(...workingSetsOf(dataset).map(({ mebibytes, share }) => mebibytes / share));
  return Math.max(1, Math.floor(neededMb / TIMES_THE_CACHE));
}

function workingSetsOf({ posts, readers }: Dataset): WorkingSet[] {
  const feedOf = createNaiveFeed(posts);
  const read = [...new Set(readers.flatMap((reader) => feedOf(reader).slice(0, DEEPEST_PAGE * PAGE_SIZE)))];
  const setOf = (label: string, share: number, bytes: number[]): WorkingSet => ({
    ...{ label, share, count: bytes.length },
    mebibytes: sum(bytes) / MEBIBYTE,
  });
  // A post's JSON is about as long as its encoding, which also has its ids and its time.
  const postBytes = read.map(({ id }) => POSTS.overheadBytes + Buffer.byteLength(JSON.stringify(contentOf(id))));
  const readerBytes = readers.map(({ following }) => {
    const fields = { targetIds: idsOf(following), versions: following.map(() => 0), mutedIds: [] };
    return VIEWERS.overheadBytes + packViewer(fields, 0).length;
  });
  return [setOf('readers', VIEWERS.share, readerBytes), setOf('posts read', POSTS.share, postBytes)];
}
