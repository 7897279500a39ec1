import { Server } from 'node:net';
import { afterEach, expect, test, vi } from 'vitest';
import { resolveListenHost } from './listen-host.ts';

afterEach(() => vi.restoreAllMocks());

test.each([
  ['::', '0.0.0.0'],
  ['::1', '::1'],
  ['127.0.0.1', '127.0.0.1'],
])('on a kernel without IPv6, %s resolves to %s', async (host, expected) => {
  vi.spyOn(Server.prototype, 'listen').mockImplementation(function (this: Server) {
    process.nextTick(() => this.emit('error', Object.assign(new Error('listen'), { code: 'EAFNOSUPPORT' })));
    return this;
  });
  expect(await resolveListenHost(host)).toBe(expected);
});
