import type { Table } from '../report/table.ts';
import type { Bench } from '../setup/bench.ts';
import type { Cleanups } from '../setup/cleanups.ts';
import { runCold } from './corners/cold.ts';
import { runDeep } from './corners/deep.ts';
import { runHeavy } from './corners/heavy.ts';
import { runEmbedded } from './embedded.ts';
import { runGatewayPages } from './gateway/pages.ts';
import { runStreams } from './gateway/streams.ts';
import { runBacklog } from './home/backlog.ts';
import { runHome } from './home/index.ts';
import { runMemory } from './home/memory.ts';
import { runSplit } from './home/split.ts';
import { runHomeWide } from './home/wide.ts';
import { runImport } from './import.ts';
import { runBoard } from './ranking/board.ts';
import { runColdRanked } from './ranking/cold.ts';
import { runRankingFaults } from './ranking/faults.ts';
import { runRankedFeed } from './ranking/feed.ts';
import { runWarming } from './warming.ts';
import { runWide } from './wide/index.ts';
import { runCelebrity } from './writes/celebrity.ts';
import { runChurn } from './writes/churn.ts';
import { runFanout } from './writes/fanout/index.ts';
import { runLike } from './writes/like/index.ts';
import { runPublish } from './writes/publish.ts';
import { runSustained } from './writes/sustained/index.ts';
import { runWriteCost } from './writes/write-cost/index.ts';

/** Throws on any wrong reply. Its clean-ups run when it ends. */
export type Scenario = (bench: Bench, cleanups: Cleanups) => Promise<Table[]>;

/**
 * In running order. `import` needs feeds that nothing has added to, those from `home` to `memory` share their set-up,
 * and most from `heavy` on void every inbox.
 */
export const scenarios: Record<string, Scenario> = {
  import: runImport,
  home: runHome,
  'home-wide': runHomeWide,
  split: runSplit,
  backlog: runBacklog,
  memory: runMemory,
  'gateway.pages': runGatewayPages,
  'gateway.streams': runStreams,
  heavy: runHeavy,
  deep: runDeep,
  cold: runCold,
  fanout: runFanout,
  sustained: runSustained,
  celebrity: runCelebrity,
  publish: runPublish,
  like: runLike,
  'write-cost': runWriteCost,
  churn: runChurn,
  'ranking.cold': runColdRanked,
  'ranking.board': runBoard,
  'ranking.feed': runRankedFeed,
  'ranking.faults': runRankingFaults,
  warming: runWarming,
  wide: runWide,
  embedded: runEmbedded,
};

/** These take long at any scale, so a quick run has them only by name. */
export const NEVER_QUICK: readonly string[] = ['split', 'churn', 'ranking.cold', 'ranking.faults', 'warming'];

/** A reused namespace has the writes of earlier runs, which the textbook design would lack. */
export const NEEDS_NEW_NAMESPACE: readonly string[] = ['import', 'home', 'home-wide', 'split'];
