import { Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { PublishService } from '../../../gen/feedmesh/v1/publish_pb.ts';
import { freePort, launchFeedmesh } from '../../../scripts/launch.ts';
import { contentOf } from '../../data/content.ts';
import type { Account } from '../../data/graph.ts';
import { WRITES } from '../../load/arrivals.ts';
import { type Client, LOOPBACK } from '../../load/client.ts';
import { range } from '../../load/drive.ts';
import { publish } from '../../load/feed-calls.ts';
import { FirstPages, type PageCheck } from '../../load/first-pages.ts';
import { figuresOf, type PageTimes } from '../../measure/page-times.ts';
import { startRounds } from '../../measure/rounds.ts';
import { progress } from '../../report/progress.ts';
import type { Row, Table } from '../../report/table.ts';
import type { Bench } from '../../setup/bench.ts';
import type { Cleanups } from '../../setup/cleanups.ts';
import { loadHeat } from '../../setup/load-heat.ts';
import { launchRecommender } from './recommender/launch.ts';
import type { Conduct } from './recommender/server.ts';

const PAGES_PER_SECOND = 100;
const MAX_P99_MS = 100;
const FORBIDDEN_OF_A_KIND = 15;
const ROLES_BUT_RANKING = 'publish,graph,interaction,timeline,fanout,admin';

/** Ranked first pages at a fixed rate, while what ranks them misbehaves. Each round begins with the breakers closed. */
export async function runRankingFaults(bench: Bench, cleanups: Cleanups): Promise<Table[]> {
  const readers = (await loadHeat(bench)).slice(0, bench.sizes.fewReaders);
  return [
    {
      title: [
        `${readers.length} readers, ranked first pages at ${PAGES_PER_SECOND}/s, ${WRITES}`,
        'every page was full, and had nothing forbidden',
      ].join('; '),
      rows: [
        ...(await withRecommender(bench, readers, cleanups)),
        ...(await withRankingApart(bench, readers, cleanups)),
      ],
    },
  ];
}

async function withRecommender(bench: Bench, readers: Account[], cleanups: Cleanups): Promise<Row[]> {
  // Only the recommender knows of this post, so a page that begins with it did use the answer.
  const favourite = `${bench.runId}-favourite`;
  const healthy: Conduct = { does: 'answer', postIds: [favourite] };
  const recommender = await launchRecommender(healthy, cleanups);
  const cluster = await bench.cluster({ FEEDMESH_RECOMMENDER_URL: recommender.url });
  await publish(cluster.grpc, favourite, favourite);
  const forbidden = await makeForbidden(cluster.grpc, bench.runId);
  const rounds = await startRounds(bench, cluster, 'recommender');
  const pages = new FirstPages(cluster.grpc, 'ranked', readers);
  progress(`Warming ${readers.length} readers, with a recommender`);
  await pages.warm();

  const conducts: Record<string, Conduct> = {
    'is healthy': healthy,
    'names private, deleted and unknown posts': { does: 'answer', postIds: [...forbidden, favourite] },
    fails: { does: 'fail' },
    hangs: { does: 'hang' },
  };
  const rows: Row[] = [];
  for (const [label, conduct] of Object.entries(conducts)) {
    const check: PageCheck = (items, degraded) => {
      const leak = items.find(({ post }) => forbidden.has(post?.id ?? ''));
      if (leak) throw new Error(`a page shows ${leak.post?.id}`);
      if (degraded) return;
      if (conduct.does !== 'answer') throw new Error(`a page is not marked degraded, though the recommender ${label}`);
      if (items[0]?.post?.id !== favourite)
        throw new Error('a page ignores the recommender, and is not marked degraded');
    };
    for (const hasWrites of [false, true]) {
      await recommender.behave(healthy);
      await pages.waitUntilWhole();
      await recommender.behave(conduct);
      const times = await rounds.atRate(roundMsOf(bench), PAGES_PER_SECOND, () => pages.read(check), hasWrites);
      rows.push(rowOf(`the recommender ${label}${hasWrites ? '' : ', no writes'}`, times, conduct.does !== 'answer'));
    }
    // Had every answer come late, the round would have checked none.
    if (conduct.does === 'answer') await pages.waitUntilWhole(check);
  }
  return rows;
}

async function withRankingApart(bench: Bench, readers: Account[], cleanups: Cleanups): Promise<Row[]> {
  const port = String(await freePort());
  const cluster = await bench.cluster({
    FEEDMESH_ROLES: ROLES_BUT_RANKING,
    FEEDMESH_RANKING_URL: `http://${LOOPBACK}:${port}`,
  });
  const ranking = await launchFeedmesh({
    ...bench.runtime,
    env: { ...cluster.peerEnv, FEEDMESH_ROLES: 'ranking', FEEDMESH_GRPC_PORT: port },
  });
  cleanups.add(ranking.kill);
  const rounds = await startRounds(bench, cluster, 'apart');
  const pages = new FirstPages(cluster.grpc, 'ranked', readers);
  progress(`Warming ${readers.length} readers, with Ranking in a process of its own`);
  await pages.waitUntilWhole();
  await pages.warm();

  const alive = await rounds.atRate(roundMsOf(bench), PAGES_PER_SECOND, () => pages.read(() => {}));
  await pages.waitUntilWhole();
  await ranking.kill();
  const check: PageCheck = (_items, degraded) => {
    if (!degraded) throw new Error('a page is not marked degraded, though Ranking is dead');
  };
  const killed = await rounds.atRate(roundMsOf(bench), PAGES_PER_SECOND, () => pages.read(check));
  return [rowOf('Ranking is a process of its own', alive), rowOf('that process is killed', killed, true)];
}

/** Long enough for a breaker to open, and to try again. */
function roundMsOf({ sizes }: Bench): number {
  return 1.5 * sizes.shortRoundMs;
}

function rowOf(label: string, times: PageTimes, expectsDegraded = false): Row {
  return {
    label,
    figures: figuresOf(times, expectsDegraded),
    target: { column: 'p99 ms', bound: 'at most', value: MAX_P99_MS },
  };
}

/** Ids that no reader may be shown. */
async function makeForbidden(client: Client, runId: string): Promise<Set<string>> {
  const { createPost, deletePost } = PublishService.method;
  const forbidden = new Set<string>();
  for (const index of range(FORBIDDEN_OF_A_KIND)) {
    const authorId = `${runId}-recluse-${index}`;
    for (const visibility of [Visibility.PRIVATE, Visibility.FOLLOWERS, Visibility.PUBLIC]) {
      const postId = `${authorId}-${Visibility[visibility]}`;
      await client.call(createPost, { authorId, postId, visibility, ...contentOf(postId) });
      if (visibility === Visibility.PUBLIC) await client.call(deletePost, { authorId, postId });
      forbidden.add(postId);
    }
    forbidden.add(`${authorId}-unknown`);
  }
  return forbidden;
}
