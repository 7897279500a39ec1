import getPort, { clearLockedPorts } from 'get-port';

const host = '127.0.0.1';

/** A loopback port that nothing listens on. Calls close in time get different ports. */
export function freePort(): Promise<number> {
  return getPort({ host });
}

/** `port` again if nothing listens on it, or else a free one. */
export function reclaimPort(port: number): Promise<number> {
  // The library would refuse a port that it handed out recently.
  clearLockedPorts();
  return getPort({ host, port });
}
