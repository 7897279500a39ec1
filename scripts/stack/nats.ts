import { join } from 'node:path';
import { ensureProgram } from './program.ts';
import { natsProgram } from './programs.ts';
import { loginOf, type Security } from './security.ts';
import type { Server } from './server.ts';

export interface NatsOptions {
  /** More arguments to nats-server. */
  args?: string[];
  security?: Security;
}

function securityArgs({ certificates: { ca, server }, user, password }: Security): string[] {
  const tls = ['--tlsverify', '--tlscacert', ca, '--tlscert', server.cert, '--tlskey', server.key];
  return [...tls, '--user', user, '--pass', password];
}

export const natsWith = ({ args = [], security }: NatsOptions): Server => ({
  name: 'nats',
  portCount: 1,
  readyMessage: 'Server is ready',
  address: (port) => `${security ? `tls://${loginOf(security)}` : 'nats://'}127.0.0.1:${port}`,
  async prepare(directory, [port]) {
    return {
      command: await ensureProgram(natsProgram),
      args: [
        ...['--addr', '127.0.0.1', '--port', String(port), '--jetstream', '--store_dir', join(directory, 'data')],
        ...(security ? securityArgs(security) : []),
        ...args,
      ],
    };
  },
});

export const nats: Server = natsWith({});
