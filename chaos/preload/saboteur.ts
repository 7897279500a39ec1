// Preloaded into every server with --import, so that the product needs no hooks. It changes nothing until SIGUSR2.
import { readFileSync } from 'node:fs';
import { fromBinary } from '@bufbuild/protobuf';
import { NatsConnectionImpl } from '@nats-io/nats-core/internal';
import { type FanoutJob, FanoutJobSchema } from '../../gen/feedmesh/internal/v1/jobs_pb.ts';
import { FanoutQueue } from '../../services/model/events.ts';
import { keyFrom, timeOf } from '../../services/model/key.ts';
import { Unpushed } from '../../services/timeline/unpushed.ts';
import { type Order, REPORT_PREFIX, type Report } from './orders.ts';

/** Lets the reply to the write leave, so that the write is an acknowledged one. */
const REPLY_MS = 200;

const realNow = Date.now;

process.on('SIGUSR2', () => {
  const order: Order = JSON.parse(readFileSync(process.env.CHAOS_ORDERS as string, 'utf8'));
  if (order.kind === 'die before an event') return dieAtJob(FanoutQueue.inbox.small, () => true, REPLY_MS);
  // A job with a cursor is queued when some followers have the post and the rest do not.
  if (order.kind === 'die in mid fan-out') return dieAtJob(FanoutQueue.inbox.large, (job) => job.cursor.length > 0, 0);
  // The product and its drivers take the time of day from Date.now alone.
  if (order.kind === 'shift the clock') Date.now = () => realNow() + order.offsetMs;
  if (order.kind === 'forget undelivered posts') Unpushed.prototype.add = () => {};
  report({});
});

function report(what: Report, then?: () => void): void {
  process.stdout.write(`${REPORT_PREFIX}${JSON.stringify(what)}\n`, then);
}

/** From the first such job on, nothing reaches NATS, and the process is killed. */
function dieAtJob(queue: string, isWanted: (job: FanoutJob) => boolean, delayMs: number): void {
  const { prototype } = NatsConnectionImpl;
  const { publish } = prototype;
  prototype.publish = function (subject, data, options): void {
    const job = subject.endsWith(`_jobs.${queue}`) ? fromBinary(FanoutJobSchema, data as Uint8Array) : undefined;
    if (!job?.post || !isWanted(job)) return void publish.call(this, subject, data, options);
    prototype.publish = () => {};
    const post = { authorId: job.post.authorId, timeMs: timeOf(keyFrom(job.post.key)) };
    setTimeout(() => report(post, () => process.kill(process.pid, 'SIGKILL')), delayMs);
  };
}
