import type { Cleanups } from '../../bench/setup/cleanups.ts';
import { type Ground, type Site, startEmbedded, startOnRedisCluster, startOnRing, startRoles } from '../sites/sites.ts';
import { cassandraFrozen, cassandraKilled, ringNodeFrozen, ringNodeKilled } from './cassandra.ts';
import { diskFull, plantedBug } from './embedded.ts';
import type { Fault } from './fault.ts';
import { natsKilled, natsWiped } from './nats.ts';
import { overload } from './overload.ts';
import { killBeforeEvent, killEachRole, killInMidFanout, killing, rollingRestart, skewedClocks } from './processes.ts';
import { redisEvicting, redisFailover, redisFlushed, redisFrozen, redisKilled, redisRestored } from './redis.ts';

/** A deployment, and the faults that it meets one after another. */
export interface Stage<On extends Site = Site> {
  start(ground: Ground, cleanups: Cleanups): Promise<On>;
  faults: Fault<On>[];
}

/** Makes the compiler check that the faults fit the site. */
const stage = <On extends Site>(start: Stage<On>['start'], faults: Fault<NoInfer<On>>[]): Stage => ({ start, faults });

/** The figures to compare the others with. */
const noFault: Fault = {
  name: 'none',
  forbids: ['failedAtFirst', 'degraded'],
  inject: (_, trial) => trial.answers(300).then(() => 'the workload alone'),
};

export const STAGES: Stage[] = [
  stage(startRoles, [
    noFault,
    ...killEachRole,
    killBeforeEvent,
    killInMidFanout,
    redisFlushed,
    redisEvicting,
    redisFrozen,
    redisKilled,
    redisRestored,
    natsKilled,
    natsWiped,
    cassandraFrozen,
    cassandraKilled,
  ]),
  stage((ground, cleanups) => startRoles(ground, cleanups, 2), [rollingRestart, skewedClocks]),
  stage(startOnRedisCluster, [redisFailover]),
  // Fresh processes, whose peak memory is the overload's, and the last on this keyspace, in case it leaves a backlog.
  stage(startRoles, [overload]),
  stage(startEmbedded, [{ ...overload, name: 'embedded.overload' }]),
  stage(startOnRing, [ringNodeFrozen, ringNodeKilled]),
  stage(startEmbedded, [killing('publish', 'embedded.killed'), diskFull, plantedBug]),
];

export const ALL_NAMES: string[] = STAGES.flatMap(({ faults }) => faults.map(({ name }) => name));
export const FULL_RUN: string[] = ALL_NAMES.filter((name) => name !== plantedBug.name);
export const SHORT_RUN: string[] = [killBeforeEvent, redisRestored, natsWiped].map(({ name }) => name);
