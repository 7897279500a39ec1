import { randomBytes } from 'node:crypto';
import { Agent, get, type IncomingMessage } from 'node:http';
import { signToken } from '../../services/host/index.ts';
import { LOOPBACK } from './client.ts';

const TOKEN_SECONDS = 7200;
const SECRET = randomBytes(32).toString('hex');
/** The limit stays on, and is set so high that the benchmark's few readers do not meet it. */
export const GATEWAY_SETTINGS = { FEEDMESH_JWT_SECRET: SECRET, FEEDMESH_READS_PER_MINUTE: '1000000' };

export async function authorizationOf(userId: string): Promise<string> {
  return `Bearer ${await signToken({ jwtSecret: SECRET, jwtIssuer: '', jwtAudience: '' }, userId, TOKEN_SECONDS)}`;
}

export interface GatewayClient {
  /** Rejects unless the status is 200. */
  get(path: string, authorization: string): Promise<IncomingMessage>;
  close(): void;
}

export function connectGateway(port: number): GatewayClient {
  const agent = new Agent({ keepAlive: true });
  return {
    get: (path, authorization) =>
      new Promise((resolve, reject) => {
        get({ host: LOOPBACK, port, path, agent, headers: { authorization } }, (response) =>
          response.statusCode === 200 ? resolve(response) : reject(new Error(`${path}: HTTP ${response.statusCode}`)),
        ).on('error', reject);
      }),
    close: () => agent.destroy(),
  };
}

export function bodyOf(response: IncomingMessage): Promise<Buffer> {
  const parts: Buffer[] = [];
  return new Promise((resolve, reject) => {
    response.on('data', (part: Buffer) => parts.push(part)).on('error', reject);
    response.on('end', () => resolve(parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts)));
  });
}
