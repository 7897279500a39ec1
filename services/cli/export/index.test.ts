// Test projects: embedded
import { Code, ConnectError } from '@connectrpc/connect';
import { beforeAll, expect, test } from 'vitest';
import { useWorld } from '../../host/testing/world.ts';
import { createRetrier } from '../admin-client.ts';
import { records } from '../import/records.ts';
import { read } from '../import/testing/read.ts';
import { Report } from '../report.ts';
import { download } from './index.ts';

const FOLLOWS = 1000;
const world = useWorld('embedded');

beforeAll(async () => {
  const follows = Array.from({ length: FOLLOWS }, (_, index) => ({
    fact: { case: 'follow', value: { userId: `fan-${index}`, targetId: 'star' } },
  }));
  await world.api.admin.import({ records: follows });
});

/** An export of the real server, through a connection that fails the calls for which `faultOf` gives a code. */
function start(faultOf = (_callNumber) => undefined) {
  const connection = {
    calls: 0,
    export(request) {
      const code = faultOf(++connection.calls);
      return code ? Promise.reject(new ConnectError('no', code)) : world.api.admin.export(request);
    },
  };
  const call = createRetrier(() => {}, [1, 1]);
  return { connection, chunks: download(connection, call, undefined, new Map(), new Report({ write() {} })) };
}

const textOf = async ({ chunks }) => (await Array.fromAsync(chunks)).join('');

test('passing faults lose and repeat nothing', async () => {
  const whole = await textOf(start());
  expect((await read(records, whole)).rows).toHaveLength(FOLLOWS);
  expect(await textOf(start((number) => [Code.Unavailable, undefined, Code.Aborted][number % 3]))).toBe(whole);
});

test('a lasting fault ends the export', async () => {
  const failing = start((number) => (number > 3 ? Code.Unavailable : undefined));
  await expect(textOf(failing)).rejects.toThrow('FEEDMESH_URL is unreachable');
});

test('no page is fetched until the output has taken the one before', async () => {
  const { connection, chunks } = start();
  const callsByChunk = [];
  for await (const _ of chunks) callsByChunk.push(connection.calls);
  expect(new Set(callsByChunk).size).toBeGreaterThanOrEqual(5);
});

test('wherever the export stops, import refuses what was written', async () => {
  const written = [''];
  for await (const chunk of start().chunks) written.push(written.at(-1) + chunk);
  expect(written.length).toBeGreaterThan(5);
  for (const text of written.slice(0, -1)) await expect(read(records, text)).rejects.toThrow(/cut off|no rows/);
});
