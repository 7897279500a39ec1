// Test projects: release
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startChild } from '../child.ts';
import { freePort } from '../free-port.ts';
import { scratchDirectory } from '../testing/scratch.ts';
import { commandLineOf } from './command-line.ts';
import { Daemon } from './daemon.ts';
import { redis } from './redis.ts';
import type { Server } from './server.ts';

async function createDaemon(server: Server = redis): Promise<{ daemon: Daemon; directory: string }> {
  const directory = await scratchDirectory();
  const daemon = new Daemon(server, directory);
  onTestFinished(() => daemon.stop());
  return { daemon, directory };
}

test('concurrent callers share one server', async () => {
  const { daemon } = await createDaemon();
  const [first, second] = await Promise.all([daemon.ensure(), daemon.ensure()]);
  expect(first.address).toBe(second.address);
  expect(first.started).toBe(!second.started);
});

test('the port is kept across a reset, unless something else has taken it', async () => {
  const { daemon } = await createDaemon();
  const { address } = await daemon.ensure();
  await daemon.stop({ wipe: true });
  expect(await daemon.ensure()).toEqual({ address, started: true });

  await daemon.stop();
  const squatter = createServer().listen(Number(new URL(address).port), '127.0.0.1');
  onTestFinished(() => void squatter.close());
  await once(squatter, 'listening');
  expect((await daemon.ensure()).address).not.toBe(address);
});

test('a recorded pid that now belongs to another process is neither trusted nor killed', async () => {
  const { daemon, directory } = await createDaemon();
  const bystander = await startChild('sleep', ['600']);
  onTestFinished(bystander.kill);
  const state = { pid: bystander.pid, ports: [await freePort()], ready: true };
  await writeFile(join(directory, 'state.json'), JSON.stringify(state));

  await daemon.stop();
  expect((await daemon.ensure()).started).toBe(true);
  expect(await commandLineOf(bystander.pid)).toContain('sleep');
});

test('a server that fails to start is reported with its log', async () => {
  const prepare = async () => ({ command: 'echo', args: ['bad setting'] });
  const { daemon } = await createDaemon({ ...redis, prepare });
  await expect(daemon.ensure()).rejects.toThrow(/exited while starting.*\nbad setting/);
});
