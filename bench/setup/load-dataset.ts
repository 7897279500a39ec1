import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { AdminService } from '../../gen/feedmesh/v1/admin_pb.ts';
import { PublishService } from '../../gen/feedmesh/v1/publish_pb.ts';
import { chunks } from '../../services/platform/collections.ts';
import { contentOf } from '../data/content.ts';
import type { Dataset, PlannedPost } from '../data/dataset.ts';
import { idsOf } from '../data/graph.ts';
import { runAll } from '../load/drive.ts';
import { publish, waitForDelivery, warmReaders } from '../load/feed-calls.ts';
import { peakMegabytesOf } from '../measure/process.ts';
import { progress } from '../report/progress.ts';
import type { Sizes } from '../sizes.ts';
import { type Deployment, runCommand } from './deployment.ts';
import type { ServerRuntime } from './runtime.ts';

const RECORD_PEAK_MEMORY = new URL('../measure/record-peak-memory.js', import.meta.url);
const PUBLISH_CONCURRENCY = 8;

export interface ImportCost {
  rows: number;
  seconds: number;
  /** The peak since the server started. */
  serverMegabytes: number;
  commandMegabytes: number;
}

export interface LoadCosts {
  follows: ImportCost;
  posts: ImportCost;
}

export interface LoadPlan {
  dataset: Dataset;
  graphFile: string;
  sizes: Sizes;
  scratchDirectory: string;
  runtime: ServerRuntime;
}

/** Imports the graph and most posts, and publishes the rest live. Those reach warm inboxes, and pass cold ones by. */
export async function loadDataset(cluster: Deployment, plan: LoadPlan): Promise<LoadCosts> {
  const { dataset, graphFile, sizes, scratchDirectory } = plan;
  const timeImport = async (kind: keyof LoadCosts, file: string, rows: number): Promise<ImportCost> => {
    progress(`Importing ${rows} ${kind}`);
    const peakFile = join(scratchDirectory, `${kind}.peak`);
    const env = { NODE_OPTIONS: `--import=${RECORD_PEAK_MEMORY}`, BENCH_PEAK_MEMORY_FILE: peakFile };
    const start = performance.now();
    await runCommand(['import', kind, file], { ...cluster.commandEnv, ...env }, plan.runtime.buildRoot);
    await waitForDelivery(cluster.grpc);
    return {
      rows,
      seconds: (performance.now() - start) / 1000,
      serverMegabytes: peakMegabytesOf(cluster.processes.server),
      commandMegabytes: Number(await readFile(peakFile, 'utf8')),
    };
  };

  const follows = await timeImport('follows', graphFile, dataset.graph.follows);
  const history = dataset.posts.slice(0, -sizes.livePosts);
  const postsFile = join(scratchDirectory, 'posts.jsonl');
  await writeFile(
    postsFile,
    chunks(history, 1000).map((posts) => posts.map(toJsonLine).join('')),
  );
  const posts = await timeImport('posts', postsFile, history.length);

  progress(`Publishing ${sizes.livePosts} posts`);
  await warmReaders(cluster.grpc, idsOf(dataset.readers.slice(0, earlyReaderCount(sizes))));
  await runAll(dataset.posts.slice(history.length), PUBLISH_CONCURRENCY, async (post) => {
    post.timeMs = await publish(cluster.grpc, post.author.id, post.id);
  });
  await waitForDelivery(cluster.grpc);
  return { follows, posts };
}

/** This many of the first readers are warm before the live posts arrive. */
export function earlyReaderCount(sizes: Sizes): number {
  return Math.ceil(sizes.walks / 2);
}

/** Throws unless a kept namespace has the dataset's last posts, whose authors depend on graph, seed and scale. */
export async function reopenLoaded(cluster: Deployment, dataset: Dataset): Promise<void> {
  const planned = dataset.posts.slice(-20);
  const postIds = planned.map(({ id }) => id);
  const { items } = await cluster.grpc.call(PublishService.method.batchGetPosts, { postIds });
  if (planned.some(({ author }, index) => items[index]?.post?.authorId !== author.id)) {
    throw new Error('the namespace given to --reuse was not loaded with this --graph, --seed and --scale');
  }
  // An interrupted run may have left it paused.
  await cluster.grpc.call(AdminService.method.resumeDelivery, {});
}

function toJsonLine({ id, author, timeMs }: PlannedPost): string {
  return `${JSON.stringify({ id, author_id: author.id, ...contentOf(id), create_time: new Date(timeMs) })}\n`;
}
