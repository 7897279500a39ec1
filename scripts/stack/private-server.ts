import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Child, startChild } from '../child.ts';
import { freePortsFor, type Ports, type Server } from './server.ts';

/** A throw-away server for one test to break. It dies with the process that started it. */
export interface PrivateServer extends Pick<Child, 'freeze' | 'thaw'> {
  url: string;
  ports: Ports;
  /** Holds all of its files. */
  directory: string;
  /** Its log since it last started. */
  output(): string;
  /** Crashes it, leaving its files. */
  kill(): Promise<void>;
  /** Crashes it if it runs, and starts it on the same port: with its files, or with `wipe` empty. */
  restart(options?: { wipe?: boolean }): Promise<void>;
  /** Ends it for good and deletes its files. */
  stop(): Promise<void>;
}

export async function startPrivateServer(server: Server, chosenPorts?: Ports): Promise<PrivateServer> {
  const directory = await mkdtemp(join(tmpdir(), `feedmesh-${server.name}-`));
  const removeFiles = (): Promise<void> => rm(directory, { recursive: true, force: true });
  const ports = chosenPorts ?? (await freePortsFor(server));

  async function start(): Promise<Child> {
    await mkdir(directory, { recursive: true });
    const { command, args } = await server.prepare(directory, ports);
    const started = await startChild(command, args);
    await started.waitFor(() => started.output().includes(server.readyMessage) || undefined);
    return started;
  }

  let child = await start().catch(async (error: unknown) => {
    await removeFiles();
    throw error;
  });
  return {
    url: server.address(ports[0]),
    ports,
    directory,
    output: () => child.output(),
    freeze: () => child.freeze(),
    thaw: () => child.thaw(),
    kill: () => child.kill(),
    async restart({ wipe = false } = {}) {
      await child.kill();
      if (wipe) await removeFiles();
      child = await start();
    },
    async stop() {
      await child.kill();
      await removeFiles();
    },
  };
}
