import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo, Server } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { compressionGzip, connectNodeAdapter } from '@connectrpc/connect-node';
import type { Registry } from 'prom-client';
import { within } from '../guard.ts';
import { withClearRefusals } from './connect-refusals.ts';
import { addRoute } from './connect-routes.ts';
import type { Dispatcher } from './dispatcher.ts';
import { cannotListen, type Listener, type ListenOptions } from './listener.ts';
import { closeIfBodyStalls, createBodyLimiter, hasRequestBody } from './request-bodies.ts';
import type { Route } from './routes.ts';

const METRICS_PATH = /^\/metrics(\?|$)/;
const IDLE_SWEEP_MS = 500;
const LIMITS = {
  // A busy reader's token is up to 14 KB, and EventSource sends one in its URL and another in a header.
  maxHeaderSize: 2 ** 16,
  // Longer than proxies keep an idle connection, or they would now and then reuse one as it closes.
  keepAliveTimeout: 75_000,
};

const jsonOptions = {
  // A misspelt "visibility" must not publish a private post.
  ignoreUnknownFields: false,
  // The default decoder would store bad bytes as U+FFFD.
  textDecoder: new TextDecoder('utf-8', { fatal: true }),
};

/** Returns false, having touched nothing, if the request is not its to answer. */
export type HttpHandler = (request: IncomingMessage, response: ServerResponse) => boolean;

/** Connect and gRPC-Web over HTTP/1.1, the probes, the metrics, and whatever `others` answer. */
export async function listenHttp(
  routes: Route[],
  dispatcher: Dispatcher,
  options: ListenOptions & { metrics: Registry; others: HttpHandler[]; maxCalls: number; slowReaderMs: number },
): Promise<Listener> {
  const serve = connectNodeAdapter({
    routes: (router) => {
      for (const route of routes) addRoute(router, route, dispatcher, options.keys);
      for (const [index, handler] of router.handlers.entries()) {
        router.handlers[index] = withClearRefusals(handler, options.keys);
      }
    },
    grpc: false,
    readMaxBytes: options.maxRequestBytes,
    // Brotli costs 60 times the CPU of gzip on a page.
    acceptCompression: [compressionGzip],
    jsonOptions,
    binaryOptions: { readUnknownFields: false },
    fallback: (_, response) => answerPlainly(response as ServerResponse, 404, 'not found'),
  });
  const limitBody = createBodyLimiter(options);
  const handle: RequestListener = (request, response) => {
    if (hasRequestBody(request)) closeIfBodyStalls(request, response);
    // Or a busy client would keep its connection, and be cut off in mid-call.
    if (!options.isReady()) response.setHeader('connection', 'close');
    const probe = /^\/(healthz|readyz)(\?|$)/.exec(request.url ?? '')?.[1];
    if (probe === 'readyz' && !options.isReady()) return answerPlainly(response, 503, 'not ready');
    if (probe) return answerPlainly(response, 200, 'ok');
    if (options.tlsClientAuth && !(request.socket as TLSSocket).authorized)
      return answerPlainly(response, 403, 'a client certificate is required');
    if (options.others.some((other) => other(request, response))) return;
    if (METRICS_PATH.test(request.url ?? '')) {
      try {
        options.keys.check(request.headers.authorization);
      } catch (error) {
        return answerPlainly(response, 401, (error as Error).message);
      }
      return serveMetrics(options.metrics, response);
    }
    limitBody(request);
    // The rest of a body that was refused half-read would block the next call on the connection.
    response.once('finish', () => request.resume());
    serve(request, response);
  };
  // Certificates are checked for each request and not in the handshake, as Kubernetes' probes bring none.
  const server = options.tls.cert
    ? createTlsServer(
        { ...LIMITS, ...options.tls, requestCert: options.tlsClientAuth, rejectUnauthorized: false },
        handle,
      )
    : createServer(LIMITS, handle);
  return {
    port: await bind(server, options, 'httpPort'),
    async close() {
      const sweep = setInterval(() => server.closeIdleConnections(), IDLE_SWEEP_MS);
      await within(options.deadlineMs, new Promise((resolve) => server.close(resolve)));
      clearInterval(sweep);
      server.closeAllConnections();
    },
  };
}

/** A port for a scraper that has no key. Nothing else can be reached through it. */
export async function listenMetrics(metrics: Registry, options: { host: string; port: number }): Promise<Listener> {
  const server = createServer((request, response) =>
    METRICS_PATH.test(request.url ?? '') ? serveMetrics(metrics, response) : answerPlainly(response, 404, 'not found'),
  );
  return {
    port: await bind(server, options, 'metricsPort'),
    async close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

async function bind(server: Server, options: { host: string; port: number }, setting: string): Promise<number> {
  await once(server.listen(options.port, options.host), 'listening').catch((error: Error) => {
    throw cannotListen(options, setting, error);
  });
  return (server.address() as AddressInfo).port;
}

function serveMetrics(metrics: Registry, response: ServerResponse): void {
  metrics.metrics().then(
    (text) => response.writeHead(200, { 'content-type': metrics.contentType }).end(text),
    () => answerPlainly(response, 500, 'the metrics could not be read'),
  );
}

export function answerPlainly(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, { 'content-type': 'text/plain' }).end(`${text}\n`);
}
