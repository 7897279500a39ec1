import { join } from 'node:path';
import { ensureProgram } from './program.ts';
import { redisProgram } from './programs.ts';
import { loginOf, type Security } from './security.ts';
import type { Server } from './server.ts';

export interface RedisOptions {
  /** As in redis.conf, such as `{ maxmemory: '8mb' }`. */
  settings?: Record<string, string>;
  security?: Security;
}

function securityArgs({ certificates: { ca, server }, user, password }: Security, port: number): string[] {
  return [
    ...['--port', '0', '--tls-port', String(port)],
    ...['--tls-ca-cert-file', ca, '--tls-cert-file', server.cert, '--tls-key-file', server.key],
    ...['--user', 'default', 'off'],
    ...['--user', user, 'on', `>${password}`, '~*', '&*', '+@all'],
  ];
}

export const redisWith = ({ settings, security }: RedisOptions): Server => ({
  name: 'redis',
  portCount: 1,
  readyMessage: 'Ready to accept connections',
  address: (port) => `${security ? `rediss://${loginOf(security)}` : 'redis://'}127.0.0.1:${port}`,
  async prepare(directory, [port]) {
    const allSettings = {
      bind: '127.0.0.1',
      port: String(port),
      dir: directory,
      pidfile: join(directory, 'redis.pid'),
      // Only an explicit SAVE takes a snapshot, so a test decides what a restart brings back.
      save: '',
      // The command line is how the process is recognised later.
      'set-proc-title': 'no',
      // By default a primary waits five seconds for more replicas before it serves the first.
      'repl-diskless-sync-delay': '0',
      ...settings,
    };
    return {
      command: await ensureProgram(redisProgram),
      args: [
        ...Object.entries(allSettings).flatMap(([name, value]) => [`--${name}`, value]),
        ...(security ? securityArgs(security, port) : []),
      ],
    };
  },
});

export const redis: Server = redisWith({});
