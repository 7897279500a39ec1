import { jetstreamManager } from '@nats-io/jetstream';
import { connect } from '@nats-io/transport-node';
import { FanoutQueue } from '../../services/model/events.ts';
import type { RolesSite } from '../sites/sites.ts';
import type { Fault } from './fault.ts';

export const natsKilled: Fault<RolesSite> = {
  name: 'nats.killed',
  forbids: ['degraded'],
  async inject({ nats }, trial) {
    await nats.kill();
    const postsBefore = trial.history.posts.size;
    await trial.answers(500);
    const posts = trial.history.posts.size - postsBefore;
    await nats.restart();
    trial.expect(posts > 0, 'posts were published meanwhile');
    return `kill -9, and started again after ${posts} posts`;
  },
};

export const natsWiped: Fault<RolesSite> = {
  name: 'nats.wiped',
  forbids: ['degraded'],
  async inject({ nats, fleet, ground }, trial) {
    const worker = fleet.first('fanout').process;
    worker.freeze();
    try {
      await trial.answers(300);
      const pending = await countWaitingPosts(nats.url, `${ground.namespace}_jobs`);
      await nats.restart({ wipe: true });
      trial.expect(pending > 0, 'events were pending');
      return `kill -9, and started without its storage, which held the events of ${pending} posts`;
    } finally {
      worker.thaw();
    }
  },
};

async function countWaitingPosts(url: string, stream: string): Promise<number> {
  const connection = await connect({ servers: url });
  try {
    const { consumers } = await jetstreamManager(connection);
    const { num_pending, num_ack_pending } = await consumers.info(stream, FanoutQueue.inbox.small);
    return num_pending + num_ack_pending;
  } finally {
    await connection.close();
  }
}
