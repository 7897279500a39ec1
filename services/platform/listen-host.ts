import { once } from 'node:events';
import { createServer } from 'node:net';

/** `::` accepts IPv6 and IPv4 connections. Returns `0.0.0.0` for it if the kernel has no IPv6, and otherwise `host`. */
export async function resolveListenHost(host: string): Promise<string> {
  if (host !== '::') return host;
  const server = createServer((socket) => socket.destroy());
  try {
    await once(server.listen(0, host), 'listening');
    server.close();
    return host;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return code === 'EAFNOSUPPORT' || code === 'EADDRNOTAVAIL' ? '0.0.0.0' : host;
  }
}
