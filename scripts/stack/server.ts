import { freePort } from '../free-port.ts';

/** How to run one kind of server on loopback. */
export interface Server {
  name: string;
  /** Clients use the first port. */
  portCount: number;
  /** What the server prints once it takes requests. Unlike an open port, this cannot come from another server. */
  readyMessage: string;
  address(port: number): string;
  /** Fetches the server if need be and configures it. The command line must name a path under `directory`. */
  prepare(directory: string, ports: Ports): Promise<{ command: string; args: string[] }>;
}

export type Ports = [client: number, ...others: number[]];

export function freePortsFor({ portCount }: Pick<Server, 'portCount'>): Promise<Ports> {
  return Promise.all(Array.from({ length: portCount }, freePort)) as Promise<Ports>;
}
