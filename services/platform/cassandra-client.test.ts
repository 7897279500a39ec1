import { expect, test } from 'vitest';
import { getConnectionOptions } from './cassandra-client.ts';

test.each([
  ['a:19042, b:19042', 19042],
  ['[::1]:9142', 9142],
  ['a', 9042],
  ['::1', 9042],
])('the nodes discovered through %s are reached on port %i', (contactPoints, port) => {
  expect(getConnectionOptions({ contactPoints, dataCenter: 'dc' }).protocolOptions.port).toBe(port);
});
