import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { cacheDirectory } from '../../scripts/paths.ts';
import { type Dataset, planDataset } from '../data/dataset.ts';
import { generateGraph } from '../data/generate-graph.ts';
import { readGraph } from '../data/graph.ts';
import { createRandom, type Random } from '../data/random.ts';
import type { Options } from '../options.ts';
import { progress } from '../report/progress.ts';
import { type Sizes, sizesOf } from '../sizes.ts';
import { Cleanups } from './cleanups.ts';
import { type Deployment, NO_WARMING, type Settings, startCluster } from './deployment.ts';
import { type LoadCosts, loadDataset, reopenLoaded } from './load-dataset.ts';
import type { ServerRuntime } from './runtime.ts';
import { openStores, type Stores } from './stores.ts';

/** The set-up that scenarios share. Its costly parts are made when first asked for. */
export interface Bench {
  sizes: Sizes;
  dataset: Dataset;
  graphFile: string;
  stores: Stores;
  runtime: ServerRuntime;
  scratchDirectory: string;
  /** Goes into the ids that a scenario makes, as a reused namespace has those of earlier runs. */
  runId: string;
  random(label: string): Random;
  /** The cluster, with or without the dataset. Asking for other settings than last time restarts its server. */
  cluster(settings?: Settings): Promise<Deployment>;
  stopCluster(): Promise<void>;
  /** The same set-up in a new namespace, for a side of a comparison that needs other stored state. */
  createTwin(cleanups: Cleanups): Promise<Bench>;
  /** Puts the dataset into the cluster. A reused namespace has it already, so there are no costs. */
  load(): Promise<LoadCosts | undefined>;
  /** Makes something the first time that it is asked for. Its clean-ups run when the whole run ends. */
  once<T>(make: (bench: Bench, cleanups: Cleanups) => Promise<T>): Promise<T>;
}

export async function setUp(options: Options, cleanups: Cleanups): Promise<Bench> {
  const { runtime } = options;
  const sizes = sizesOf(options);
  const runId = Date.now().toString(36);
  const random = (label: string): Random => createRandom(options.seed, label);
  const scratchDirectory = await mkdtemp(join(tmpdir(), 'feedmesh-bench-'));
  cleanups.add(() => rm(scratchDirectory, { recursive: true, force: true }));

  const graphFile = options.graph ?? join(scratchDirectory, 'follows.tsv');
  if (!options.graph) await generateGraph(graphFile, sizes.generatedAccounts, random('graph'));
  const dataset = planDataset(await readGraph(graphFile), sizes, options.seed);
  if (dataset.readers.length < sizes.readers) progress(`Only ${dataset.readers.length} accounts have a full feed`);

  const namespace = options.reuse ?? `bench_${runId}`;
  const stores = await openStores(namespace, options.keep || options.reuse !== undefined, cleanups);
  if (options.keep) cleanups.add(() => progress(`Kept the stack running, for --reuse ${namespace}`));

  const profiles = join(cacheDirectory, 'profiles', runId);
  const nodeArgs = options.profile ? ['--cpu-prof', `--cpu-prof-dir=${profiles}`] : [];
  if (options.profile) cleanups.add(() => progress(`Each start of the server left a profile in ${profiles}`));
  const serverCleanups = new Cleanups();
  cleanups.add(() => serverCleanups.run());
  let running: { settings: Settings; deployment: Promise<Deployment> } | undefined;
  const cluster = (settings: Settings = NO_WARMING): Promise<Deployment> => {
    if (!running || !isDeepStrictEqual(running.settings, settings)) {
      const start = (): Promise<Deployment> =>
        startCluster(stores, { pullThreshold: sizes.pullThreshold, runtime, nodeArgs, settings }, serverCleanups);
      running = { settings, deployment: serverCleanups.run().then(start) };
    }
    return running.deployment;
  };
  const loadOnce = async (): Promise<LoadCosts | undefined> => {
    if (!options.reuse) return loadDataset(await cluster(), bench);
    await reopenLoaded(await cluster(), dataset);
    return undefined;
  };
  const made = new Map<unknown, Promise<unknown>>();
  const once: Bench['once'] = <T>(make: (bench: Bench, cleanups: Cleanups) => Promise<T>) => {
    if (!made.has(make)) made.set(make, make(bench, cleanups));
    return made.get(make) as Promise<T>;
  };
  const load = (): Promise<LoadCosts | undefined> => once(loadOnce);
  const bench: Bench = {
    sizes,
    dataset,
    graphFile,
    stores,
    runtime,
    scratchDirectory,
    runId,
    random,
    cluster,
    stopCluster() {
      running = undefined;
      return serverCleanups.run();
    },
    createTwin: (twinCleanups) => setUp({ ...options, reuse: undefined, keep: false }, twinCleanups),
    load,
    once,
  };
  return bench;
}
