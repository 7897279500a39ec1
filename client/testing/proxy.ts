import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** What happens to one request. `forward` hands it to the real server. */
export type Fault = (response: ServerResponse, forward: () => Promise<IncomingMessage>) => Promise<unknown> | unknown;

const pass: Fault = async (response, forward) => {
  const reply = await forward();
  response.writeHead(reply.statusCode as number, reply.headers).flushHeaders();
  reply.on('error', () => response.destroy()).pipe(response);
};

/** The server does all its work, and the caller hears nothing. */
export const loseReply: Fault = async (response, forward) => {
  await buffer(await forward());
  response.destroy();
};

export const cutReply: Fault = async (response, forward) => {
  const reply = await forward();
  const body = await buffer(reply);
  response.writeHead(reply.statusCode as number, reply.headers).write(body.subarray(0, -2), () => response.destroy());
};

export const hang: Fault = () => {};

export function answer(status: number, headers: Record<string, string> = {}, body = ''): Fault {
  return (response) => response.writeHead(status, headers).end(body);
}

/** Stands between a client and a server on loopback, until the test ends. */
export async function startProxy(serverPort: () => number) {
  const faults: Fault[] = [];
  const open = new Map<ServerResponse, IncomingMessage | undefined>();
  const arrivals: number[] = [];
  const proxy = createServer({ maxHeaderSize: 2 ** 17 }, async (incoming, response) => {
    const { method, url: path, headers } = incoming;
    arrivals.push(performance.now());
    open.set(response, undefined);
    response.on('close', () => open.delete(response));
    const forward = (): Promise<IncomingMessage> =>
      new Promise((resolve, reject) => {
        const upstream = request({ host: '127.0.0.1', port: serverPort(), method, path, headers, agent: false });
        upstream.on('error', reject).on('response', (reply) => {
          if (open.has(response)) open.set(response, reply);
          resolve(reply);
        });
        response.on('close', () => upstream.destroy());
        incoming.pipe(upstream);
      });
    await Promise.resolve((faults.shift() ?? pass)(response, forward)).catch(() => response.destroy());
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    proxy.close();
    proxy.closeAllConnections();
  });
  return {
    url: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`,
    /** When each request came. */
    arrivals,
    openRequests: () => open.size,
    /** One for each of the next requests. */
    plan: (...planned: Fault[]) => void faults.push(...planned),
    cutStreams() {
      for (const response of open.keys()) response.destroy();
    },
    /** Half a message, and then an orderly end. */
    truncateStreams() {
      for (const [response, reply] of open) {
        reply?.unpipe(response);
        response.end(response.req.method === 'GET' ? 'id: torn\ndata: {"ite' : Buffer.from([0, 0, 0, 0, 9, 1]));
      }
    },
    /** They stay open, and say nothing more. */
    silenceStreams() {
      for (const [response, reply] of open) reply?.unpipe(response);
    },
    resumeStreams() {
      for (const [response, reply] of open) reply?.pipe(response);
    },
  };
}
