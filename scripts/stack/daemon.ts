import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, open, readFile, rm, writeFile } from 'node:fs/promises';
import { join, sep } from 'node:path';
import pWaitFor from 'p-wait-for';
import { reclaimPort } from '../free-port.ts';
import { commandLineOf } from './command-line.ts';
import { withLock } from './lock.ts';
import { reportProgress } from './progress.ts';
import { freePortsFor, type Ports, type Server } from './server.ts';

const START_TIMEOUT_MS = 180_000;
const STOP_TIMEOUT_MS = 30_000;

interface DaemonState {
  pid: number;
  ports: Ports;
  ready: boolean;
}

/** A server that outlives the process that started it. Its data, log and state are all in one directory. */
export class Daemon {
  readonly #server: Server;
  readonly #directory: string;
  readonly #stateFile: string;
  readonly #logFile: string;

  constructor(server: Server, directory: string) {
    this.#server = server;
    this.#directory = directory;
    this.#stateFile = join(directory, 'state.json');
    this.#logFile = join(directory, 'server.log');
  }

  /** Starts the server unless it runs, and resolves once it takes requests. */
  ensure(): Promise<{ address: string; started: boolean }> {
    return withLock(this.#directory, async () => {
      const previous = await this.#readState();
      const running = previous && (await this.#isRunning(previous)) ? previous : undefined;
      const state = running ?? (await this.#start(previous?.ports));
      if (!state.ready) await this.#waitUntilReady(state);
      return { address: this.#server.address(state.ports[0]), started: !running };
    });
  }

  stop({ wipe = false } = {}): Promise<void> {
    return withLock(this.#directory, async () => {
      const state = await this.#readState();
      if (state && (await this.#isRunning(state))) {
        reportProgress(`Stopping ${this.#server.name}`);
        await this.#end(state, wipe ? 'SIGKILL' : 'SIGTERM').catch(() => this.#end(state, 'SIGKILL'));
      }
      if (!wipe) return;
      await rm(this.#directory, { recursive: true, force: true, maxRetries: 3 });
      // The ports are kept, so that variables exported earlier still work after the next start.
      if (state) await this.#writeState(state);
    });
  }

  async #start(previousPorts?: Ports): Promise<DaemonState> {
    const ports = previousPorts
      ? ((await Promise.all(previousPorts.map(reclaimPort))) as Ports)
      : await freePortsFor(this.#server);
    await mkdir(this.#directory, { recursive: true });
    const { command, args } = await this.#server.prepare(this.#directory, ports);

    reportProgress(`Starting ${this.#server.name}`);
    const log = await open(this.#logFile, 'w');
    try {
      const child = spawn(command, args, { cwd: this.#directory, detached: true, stdio: ['ignore', log.fd, log.fd] });
      await once(child, 'spawn');
      child.unref();
      const state = { pid: child.pid as number, ports, ready: false };
      await this.#writeState(state);
      return state;
    } finally {
      await log.close();
    }
  }

  async #waitUntilReady(state: DaemonState): Promise<void> {
    const { name, readyMessage } = this.#server;
    const isReady = async (): Promise<boolean> => {
      const running = await this.#isRunning(state);
      const log = await readFile(this.#logFile, 'utf8');
      if (running) return log.includes(readyMessage);
      const lastLines = log.trimEnd().split('\n').slice(-20).join('\n');
      throw new Error(`${name} exited while starting. The end of ${this.#logFile}:\n${lastLines}`);
    };
    const message = `${name} was not ready after ${START_TIMEOUT_MS / 1000} s. See ${this.#logFile}`;
    await pWaitFor(isReady, { interval: 100, before: false, timeout: { milliseconds: START_TIMEOUT_MS, message } });
    await this.#writeState({ ...state, ready: true });
  }

  async #end(state: DaemonState, signal: NodeJS.Signals): Promise<void> {
    if (await this.#isRunning(state)) process.kill(state.pid, signal);
    await pWaitFor(async () => !(await this.#isRunning(state)), { interval: 50, timeout: STOP_TIMEOUT_MS });
  }

  /** A pid alone proves nothing: it may have been reused, or copied here with another checkout's cache. */
  async #isRunning({ pid }: DaemonState): Promise<boolean> {
    return (await commandLineOf(pid)).includes(this.#directory + sep);
  }

  #readState(): Promise<DaemonState | undefined> {
    return readFile(this.#stateFile, 'utf8')
      .then(JSON.parse)
      .catch(() => undefined);
  }

  async #writeState(state: DaemonState): Promise<void> {
    await mkdir(this.#directory, { recursive: true });
    await writeFile(this.#stateFile, JSON.stringify(state));
  }
}
