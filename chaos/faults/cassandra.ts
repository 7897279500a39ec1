import { setTimeout as sleep } from 'node:timers/promises';
import type { PrivateServer, ServerGroup } from '../../scripts/stack/index.ts';
import type { RolesSite, Site } from '../sites/sites.ts';
import type { Fault } from './fault.ts';

/** Longer than a call's deadline, so that writes are left in doubt. */
const FREEZE_MS = 7000;
/** Longer than the other nodes take to give a dead one up. */
const GOSSIP_MS = 30_000;

export const cassandraFrozen: Fault<RolesSite> = {
  name: 'cassandra.frozen',
  async inject({ ground }) {
    const cassandra = await ground.cassandra();
    cassandra.freeze();
    await sleep(FREEZE_MS);
    cassandra.thaw();
    return `SIGSTOP for ${FREEZE_MS / 1000} s`;
  },
};

export const cassandraKilled: Fault<RolesSite> = {
  name: 'cassandra.killed',
  async inject({ ground }) {
    const cassandra = await ground.cassandra();
    const start = performance.now();
    await cassandra.restart();
    return `kill -9 of the only node, which took ${Math.round((performance.now() - start) / 1000)} s to start again`;
  },
};

export const ringNodeFrozen: Fault<Site & { ring: ServerGroup }> = {
  name: 'cassandra.ring-node-frozen',
  forbids: ['failedAfterRetries'],
  async inject({ ring }) {
    const node = ring.nodes[1] as PrivateServer;
    node.freeze();
    await sleep(FREEZE_MS);
    node.thaw();
    return `SIGSTOP of one node of ${ring.nodes.length} for ${FREEZE_MS / 1000} s`;
  },
};

export const ringNodeKilled: Fault<Site & { ring: ServerGroup }> = {
  name: 'cassandra.ring-node',
  forbids: ['failedAfterRetries'],
  async inject({ ring }, trial) {
    // The first contact point, to which drivers also have their control connections.
    await (ring.nodes[0] as PrivateServer).kill();
    trial.startRecovery();
    await sleep(GOSSIP_MS);
    return `kill -9 of one node of ${ring.nodes.length}, for good`;
  },
};
