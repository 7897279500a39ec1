import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import { Failure } from '../platform/errors.ts';
import { Semaphore } from '../platform/limits/semaphore.ts';
import { BodyBudget } from '../platform/rpc/request-bodies.ts';
import type { JsonBytes } from './json-writer.ts';
import { HttpFailure } from './problem.ts';
import type { RateLimits } from './rate-limits/rate-limits.ts';
import type { LimitClass } from './route-table.ts';

const WINDOW_MS = 60_000;
/** Nobody knows when one of the user's streams will close. */
const STREAM_RETRY_MS = 10_000;
const MAX_REQUESTS = 50;
/** Of one user's open requests, how many execute concurrently. Each may hold a full page; the others hold no reply. */
const MAX_CONCURRENT_CALLS = 6;
/** One user's buffered request bodies, as a multiple of `maxRequestBytes`. */
const MAX_BUFFERED_BODY_COUNT = 4;
/** No further reply is encoded for a user while this many bytes of their replies are unsent. */
const MAX_UNSENT_BYTES = 4 * 2 ** 20;

export type LimitSettings = Record<
  `${LimitClass}PerMinute` | 'maxUserStreams' | 'maxRequestBytes' | 'deadlineMs',
  number
>;

type RequestKind = 'requests' | 'streams';

/** What one user's open requests and streams hold in this process. */
interface Usage extends Record<RequestKind | 'bodyBytes', number> {
  calls: Semaphore;
  unsentBytes: Semaphore;
}

/** What one end user may do in a minute, on all replicas together, and may hold open in this process. */
export class UserLimits {
  private readonly usageByUser = new Map<string, Usage>();
  private readonly bodyBudget: BodyBudget;

  constructor(
    private readonly rates: RateLimits,
    private readonly settings: LimitSettings,
  ) {
    this.bodyBudget = new BodyBudget(settings.maxRequestBytes);
  }

  async admit(userId: string, kind: LimitClass): Promise<void> {
    const limit = this.settings[`${kind}PerMinute`];
    if (limit === 0) return;
    const { count, leftMs } = await this.rates.count(`${kind}:${userId}`, WINDOW_MS);
    if (count > limit) throw limited(`the limit is ${limit} ${kind} a minute`, leftMs);
  }

  /** Counts a request or a stream as open until `serve` settles. Throws without calling it if the user is at the limit. */
  async runRequest(userId: string, kind: RequestKind, serve: (quota: RequestQuota) => Promise<void>): Promise<void> {
    const usage = this.usageByUser.get(userId) ?? createUsage();
    const [limit, retryMs] = kind === 'streams' ? [this.settings.maxUserStreams, STREAM_RETRY_MS] : [MAX_REQUESTS, 0];
    if (usage[kind] >= limit) throw limited(`the limit is ${limit} open ${kind} a user`, retryMs);
    usage[kind]++;
    this.usageByUser.set(userId, usage);
    const quota = new RequestQuota(usage, this.bodyBudget, this.settings);
    try {
      await serve(quota);
    } finally {
      quota.releaseBody();
      usage[kind]--;
      if (usage.requests + usage.streams === 0) this.usageByUser.delete(userId);
    }
  }
}

/** One request's access to the limits that it shares with its user's other requests. */
export class RequestQuota {
  private bodyBytes = 0;

  constructor(
    private readonly usage: Usage,
    private readonly bodyBudget: BodyBudget,
    private readonly settings: LimitSettings,
  ) {}

  /** Counts `chunkBytes` of the body until the request ends. Throws if they exceed the user's or the process's limit. */
  reserveBody(chunkBytes: number): void {
    const maxBytes = MAX_BUFFERED_BODY_COUNT * this.settings.maxRequestBytes;
    if (this.usage.bodyBytes + chunkBytes > maxBytes)
      throw limited(`the limit is ${maxBytes} bytes in the bodies of a user's open requests`, 0);
    this.bodyBudget.reserve(chunkBytes, this.bodyBytes);
    this.usage.bodyBytes += chunkBytes;
    this.bodyBytes += chunkBytes;
  }

  releaseBody(): void {
    this.bodyBudget.release(this.bodyBytes);
    this.usage.bodyBytes -= this.bodyBytes;
    this.bodyBytes = 0;
  }

  /** Runs `call` in one of the user's concurrency slots. Throws without running it if none is free within `deadlineMs`. */
  async runCall<Result>(call: () => Promise<Result>): Promise<Result> {
    const { deadlineMs } = this.settings;
    if (!this.usage.calls.tryAcquire(1) && !(await this.usage.calls.acquire(1, deadlineMs)))
      throw limited(`the user's earlier requests did not finish, or were not read, within ${deadlineMs} ms`, 0);
    try {
      return await call();
    } finally {
      this.usage.calls.release(1);
    }
  }

  /**
   * Waits until the user's unsent replies are below `MAX_UNSENT_BYTES`, calls `encode`, and counts its result until
   * `releaseReply`. It needs no timeout, because every unsent reply has one.
   */
  async encodeReply(encode: () => JsonBytes): Promise<JsonBytes> {
    const { unsentBytes } = this.usage;
    // The size is unknown before encoding, so the full capacity is acquired: one reply is encoded at a time.
    if (!unsentBytes.tryAcquire(MAX_UNSENT_BYTES)) await unsentBytes.acquire(MAX_UNSENT_BYTES);
    let reply = '';
    try {
      reply = encode();
      return reply;
    } finally {
      unsentBytes.resize(MAX_UNSENT_BYTES, reply.length);
    }
  }

  releaseReply(byteCount: number): void {
    this.usage.unsentBytes.release(byteCount);
  }
}

function createUsage(): Usage {
  const [calls, unsentBytes] = [new Semaphore(MAX_CONCURRENT_CALLS), new Semaphore(MAX_UNSENT_BYTES)];
  return { requests: 0, streams: 0, bodyBytes: 0, calls, unsentBytes };
}

function limited(message: string, waitMs: number): HttpFailure {
  const seconds = Math.max(1, Math.ceil(waitMs / 1000));
  return new HttpFailure(new Failure(ErrorReason.RATE_LIMITED, message), 429, { 'retry-after': String(seconds) });
}
