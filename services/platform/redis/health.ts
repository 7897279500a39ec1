import { Cluster } from 'ioredis';
import { type Client, primariesOf } from './client.ts';

const PROBE_INTERVAL_MS = 250;
/** Replies that are about the server, not the command. */
const NOT_SERVING = /^(CLUSTERDOWN|READONLY|LOADING|MASTERDOWN|BUSY|NOAUTH)\b/;

/**
 * The circuit breaker. Any failure to reach any shard opens it, and only a probe that all shards answer closes it.
 * The probe also runs while it is closed, so that an idle process learns of an outage that its writers' peers met.
 */
export class Health {
  isUp = false;
  /** How often it has opened. */
  outages = 0;
  /** Of every shard, as of the last probe. */
  serverIds: readonly string[] = [];
  private isOpen = false;
  private ticksUnanswered = 0;
  private probing: Promise<void> | undefined;
  private readonly timer: NodeJS.Timeout;

  constructor(
    private readonly client: Client,
    private readonly readServerIds: () => Promise<string[]>,
    private readonly onError: (error: Error) => void,
    private readonly timeoutMs: number,
  ) {
    client.on('error', onError);
    client.on('close', () => this.open());
    client.on('-node', (node: { options: { readOnly?: boolean } }) => node.options.readOnly || this.open());
    client.on('ready', () => void this.probe());
    this.timer = setInterval(() => this.tick(), PROBE_INTERVAL_MS).unref();
  }

  noteFailure(error: Error): void {
    if (error.name !== 'ReplyError' || NOT_SERVING.test(error.message)) this.open();
  }

  probe(): Promise<void> {
    this.probing ??= this.runProbe().finally(() => {
      this.probing = undefined;
      this.ticksUnanswered = 0;
    });
    return this.probing;
  }

  stop(): void {
    clearInterval(this.timer);
  }

  /**
   * Silence is counted in ticks, between which replies are read. By the clock, a process that is short of CPU would
   * take its own delay for an outage, and turn to reads that cost it still more.
   */
  private tick(): void {
    if (!this.probing) return void this.probe();
    if (++this.ticksUnanswered * PROBE_INTERVAL_MS < this.timeoutMs) return;
    this.open();
    this.onError(new Error(`no answer for ${this.timeoutMs} ms`));
    // That fails the commands which are waiting.
    for (const { stream } of primariesOf(this.client)) stream?.destroy();
  }

  private async runProbe(): Promise<void> {
    const { client } = this;
    if (client.status !== 'ready') return this.open();
    try {
      const serverIds = await this.readServerIds();
      if (this.serverIds.some((id, place) => id !== serverIds[place])) this.open();
      [this.serverIds, this.isUp, this.isOpen] = [serverIds, true, false];
    } catch (error) {
      this.open();
      this.onError(error as Error);
      if (client instanceof Cluster) client.refreshSlotsCache();
    }
  }

  private open(): void {
    if (!this.isOpen) this.outages++;
    [this.isUp, this.isOpen] = [false, true];
  }
}
