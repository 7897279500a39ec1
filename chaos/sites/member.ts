import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Transport } from '@connectrpc/connect';
import { createGrpcTransport } from '@connectrpc/connect-node';
import { LOOPBACK } from '../../bench/load/client.ts';
import { waitUntil } from '../../bench/load/drive.ts';
import { type LaunchedFeedmesh, launchFeedmesh } from '../../scripts/launch.ts';
import { projectRoot } from '../../scripts/paths.ts';
import type { Role } from '../../services/host/settings.ts';
import { SessionManager } from '../../services/platform/rpc/grpc-transport.ts';
import { type Order, type Report, reportsIn } from '../preload/orders.ts';

const SABOTEUR = pathToFileURL(join(projectRoot, 'dist', 'chaos', 'preload', 'saboteur.js')).href;
const PROBE_TIMEOUT_MS = 5000;

export interface Seat {
  roles: readonly Role[];
  grpcPort: number;
  httpPort: number;
}

/** One Feedmesh process, and its successors on the same ports. */
export class Member {
  readonly transport: Transport;
  /** What the latest probe of /readyz said. */
  isReady = true;
  /** Probes that the process itself answered with "not ready". */
  refusedProbes = 0;
  process!: LaunchedFeedmesh;
  private readonly session: SessionManager;
  private readonly ordersFile: string;
  private earlierOutput = '';

  constructor(
    readonly seat: Seat,
    private readonly env: NodeJS.ProcessEnv,
    directory: string,
  ) {
    const baseUrl = urlOf(seat.grpcPort);
    this.session = new SessionManager(baseUrl, {}, { maxSessionMemory: 256 });
    this.transport = createGrpcTransport({ baseUrl, sessionManager: this.session });
    this.ordersFile = join(directory, `order-${seat.grpcPort}.json`);
  }

  get name(): string {
    return this.seat.roles.length > 1 ? 'embedded' : `${this.seat.roles[0]}:${this.seat.grpcPort}`;
  }

  async start(): Promise<void> {
    const { roles, grpcPort, httpPort } = this.seat;
    const ports = { FEEDMESH_GRPC_PORT: String(grpcPort), FEEDMESH_HTTP_PORT: String(httpPort) };
    const started = await launchFeedmesh({
      env: { ...this.env, ...ports, CHAOS_ORDERS: this.ordersFile },
      args: ['--roles', roles.join(',')],
      nodeArgs: ['--import', SABOTEUR],
    });
    this.earlierOutput = this.output();
    this.process = started;
  }

  /** The log of all its processes. */
  output(): string {
    return this.earlierOutput + (this.process?.output() ?? '');
  }

  async probe(): Promise<void> {
    const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
    const response = await fetch(`${urlOf(this.seat.httpPort)}/readyz`, { signal }).catch(() => undefined);
    this.isReady = response?.ok ?? false;
    if (response && !response.ok) this.refusedProbes++;
    await response?.arrayBuffer().catch(() => {});
  }

  /** Resolves once the preloaded saboteur has carried the order out. */
  async order(order: Order): Promise<Report> {
    const reports = (): Report[] => reportsIn(this.process.output());
    const known = reports().length;
    await writeFile(this.ordersFile, JSON.stringify(order));
    process.kill(this.process.pid, 'SIGUSR2');
    await waitUntil(`${this.name} to carry out "${order.kind}"`, async () => reports().length > known);
    return reports()[known] as Report;
  }

  async close(): Promise<void> {
    this.session.abort();
    await this.process?.kill();
  }
}

export function urlOf(port: number): string {
  return `http://${LOOPBACK}:${port}`;
}
