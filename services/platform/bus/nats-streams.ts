import { checkServerIdentity } from 'node:tls';
import {
  AckPolicy,
  DiscardPolicy,
  type JetStreamClient,
  type JetStreamManager,
  jetstream,
  jetstreamManager,
  RetentionPolicy,
} from '@nats-io/jetstream';
import { connect, credsAuthenticator, type NatsConnection, nanos } from '@nats-io/transport-node';
import { type Address, addressOf, parseAddress, splitUrls } from '../addresses.ts';
import { unavailable } from '../errors.ts';
import type { TlsFiles } from '../tls.ts';
import { MAX_DEAD_LETTERS } from './bus.ts';

export const ACK_WAIT_MS = 10_000;
const REQUEST_TIMEOUT_MS = 2000;
const MAX_JOB_BYTES = 2 ** 30;
/** A job that waits for its retry keeps its slot, so there are many. */
const MAX_UNACKNOWLEDGED = 50_000;

export interface NatsOptions {
  /** `nats://…` or `tls://…`, or several with commas between. The first has the scheme and the credentials for all. */
  url: string;
  tls?: TlsFiles;
  /** The text of a .creds file. */
  creds?: string;
  namespace: string;
  replicas: number;
}

export interface JetStream {
  client: JetStreamClient;
  manager: JetStreamManager;
}

/** The connection and its two streams, made on first use and again after any failure: NATS may come back empty. */
export class NatsStreams {
  readonly jobs: string;
  readonly dead: string;
  private connection: NatsConnection | undefined;
  private ready: Promise<JetStream> | undefined;
  private connected = true;
  private closed = false;

  constructor(private readonly options: NatsOptions) {
    this.jobs = `${options.namespace}_jobs`;
    this.dead = `${options.namespace}_dead`;
  }

  async use<T>(task: (jetStream: JetStream) => Promise<T>): Promise<T> {
    if (!this.connected || this.closed) throw unavailable('NATS');
    this.ready ??= this.prepare();
    try {
      return await task(await this.ready);
    } catch (error) {
      this.ready = undefined;
      throw unavailable('NATS', error);
    }
  }

  /** Creates the queue's consumer if need be, and returns how many of its jobs are waiting or running. */
  ensureConsumer(queue: string): Promise<number> {
    return this.use(async ({ manager }) => {
      const info = await manager.consumers.info(this.jobs, queue).catch(() =>
        manager.consumers.add(this.jobs, {
          durable_name: queue,
          filter_subject: `${this.jobs}.${queue}`,
          ack_policy: AckPolicy.Explicit,
          ack_wait: nanos(ACK_WAIT_MS),
          max_ack_pending: MAX_UNACKNOWLEDGED,
        }),
      );
      return info.num_pending + info.num_ack_pending;
    });
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.ready?.catch(() => {});
    if (this.connected) await Promise.race([this.connection?.flush().catch(() => {}), this.connection?.closed()]);
    await this.connection?.close();
  }

  private async prepare(): Promise<JetStream> {
    if (!this.connection || this.connection.isClosed()) this.connection = await this.connect();
    const manager = await jetstreamManager(this.connection, { timeout: REQUEST_TIMEOUT_MS, checkAPI: false });
    const streams = [
      // Discarding old messages would drop jobs silently.
      { name: this.jobs, retention: RetentionPolicy.Workqueue, discard: DiscardPolicy.New, max_bytes: MAX_JOB_BYTES },
      { name: this.dead, max_msgs: MAX_DEAD_LETTERS },
    ];
    for (const stream of streams) {
      const config = { ...stream, subjects: [`${stream.name}.*`], num_replicas: this.options.replicas };
      await manager.streams.info(stream.name).catch(() => manager.streams.add(config));
    }
    return { manager, client: jetstream(this.connection, { timeout: REQUEST_TIMEOUT_MS }) };
  }

  private async connect(): Promise<NatsConnection> {
    const { url, tls, creds } = this.options;
    const addresses = splitUrls(url).map((each) => parseAddress(each, 4222));
    const { scheme, username, password } = addresses[0] as Address;
    // The library hands these on to Node, though its types list fewer.
    const forNode = { ...tls, checkServerIdentity: identityCheckFor(addresses) };
    const connection = await connect({
      servers: addresses.map(({ host, port }) => addressOf(host, port)),
      ...(scheme === 'tls' && { tls: forNode }),
      ...(password ? { user: username, pass: password } : username && { token: username }),
      ...(creds && { authenticator: credsAuthenticator(Buffer.from(creds)) }),
      // Or it would give up for good while a password is being changed.
      ignoreAuthErrorAbort: true,
      // Or it would capture a stack for every request.
      noAsyncTraces: true,
      timeout: REQUEST_TIMEOUT_MS,
      maxReconnectAttempts: -1,
      reconnectTimeWait: 500,
      pingInterval: 5000,
    });
    const watch = async (): Promise<void> => {
      for await (const { type } of connection.status()) {
        if (type === 'disconnect' || type === 'reconnect') this.connected = type === 'reconnect';
      }
    };
    void watch();
    return connection;
  }
}

/** For a server that it reaches by its IP address the library names no host, and Node would then ask for "localhost". */
function identityCheckFor(addresses: Address[]): typeof checkServerIdentity {
  return (name, certificate) => {
    const names = name === 'localhost' ? addresses.map(({ host }) => host) : [name];
    const faults = names.map((each) => checkServerIdentity(each, certificate));
    return faults.every(Boolean) ? faults[0] : undefined;
  };
}
