import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { toJson } from '@bufbuild/protobuf';
import type { Registry } from 'prom-client';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import type { Background } from '../platform/background.ts';
import { Failure } from '../platform/errors.ts';
import { bearerOf } from '../platform/rpc/api-keys.ts';
import type { Dispatcher } from '../platform/rpc/dispatcher.ts';
import type { HttpHandler } from '../platform/rpc/http-server.ts';
import { hasRequestBody } from '../platform/rpc/request-bodies.ts';
import { leavesMark, type Route } from '../platform/rpc/routes.ts';
import { logFieldsOf, traceIn } from '../platform/telemetry/traceparent.ts';
import { readJsonBody } from './body.ts';
import { createHeaderPolicy } from './cors.ts';
import { createRouter, endpointsOf, type Match } from './endpoints.ts';
import { sendEvents } from './event-stream.ts';
import { createHook, type HookSettings } from './hook.ts';
import { type JsonBytes, JsonWriter } from './json-writer.ts';
import { OPENAPI_PATH, openApiOf } from './openapi.ts';
import { createRefusalCounter, HttpFailure, overHttp, sendProblem } from './problem.ts';
import type { RateLimits } from './rate-limits/rate-limits.ts';
import { isStream } from './route-table.ts';
import { parseQuery, rpcRequestOf } from './rpc-request.ts';
import { callOf, createAccountCheck } from './seen-accounts.ts';
import { type TokenSettings, TokenVerifier } from './tokens.ts';
import { type LimitSettings, UserLimits } from './user-limits.ts';

const TOKEN_PARAMETER = 'access_token';

export interface GatewayOptions {
  /** Of this process and, by proxy, of the others. */
  routes: Route[];
  dispatcher: Dispatcher;
  rateLimits: RateLimits;
  background: Background;
  metrics: Registry;
  settings: TokenSettings &
    LimitSettings &
    HookSettings &
    Record<'routesOff' | 'corsOrigins', string> &
    Record<'maxRequestBytes' | 'slowReaderMs' | 'cacheMb', number>;
}

/** Answers everything under /v1/, for end users. */
export function startGateway(options: GatewayOptions): HttpHandler {
  const { routes, dispatcher, rateLimits, background, metrics, settings } = options;
  const endpoints = endpointsOf(routes, settings.routesOff);
  const findMatch = createRouter(endpoints);
  const openApi = JSON.stringify(openApiOf(endpoints));
  const headersFor = createHeaderPolicy(settings.corsOrigins);
  const tokens = new TokenVerifier(settings, background);
  const limits = new UserLimits(rateLimits, settings);
  const hook = settings.hookUrl ? createHook(settings, background) : undefined;
  const checkAccount = createAccountCheck(routes, dispatcher);
  const json = new JsonWriter((settings.cacheMb * 2 ** 20) / 6);
  const countRefusal = createRefusalCounter(metrics);
  const streaming = { dispatcher, json, slowReaderMs: settings.slowReaderMs };

  async function serve(
    match: Match,
    search: string,
    response: ServerResponse,
    headers: OutgoingHttpHeaders,
  ): Promise<void> {
    const { endpoint } = match;
    const { route, method } = endpoint;
    const incoming = response.req;
    let query = parseQuery(search);
    let token = bearerOf(incoming.headers.authorization);
    // EventSource cannot set headers. Other routes refuse a token in the URL, where proxies log it.
    if (isStream(endpoint)) {
      token ||= query.find(([name]) => name === TOKEN_PARAMETER)?.[1] ?? '';
      query = query.filter(([name]) => name !== TOKEN_PARAMETER);
    }
    const { userId, expiresAtMs } = tokens.recall(token) ?? (await tokens.verify(token));

    // First, so that all that a request holds from here on is counted.
    return limits.runRequest(userId, 'watch' in route ? 'streams' : 'requests', async (quota) => {
      await limits.admit(userId, endpoint.limit);
      const body = hasRequestBody(incoming) ? await readJsonBody(incoming, settings, quota) : {};
      const request = rpcRequestOf(match, userId, { query, body, headers: incoming.headers });
      if (leavesMark(request)) await limits.admit(userId, 'writes');
      if (endpoint.about) await checkAccount(userId, request[endpoint.about] as string, incoming.headers);
      if (endpoint.adds) await hook?.({ user: userId, route: endpoint.name, request: toJson(method.input, request) });
      if ('watch' in route) return sendEvents(streaming, { route, request, response, headers, expiresAtMs, quota });

      const { socket } = incoming;
      const call = callOf(request, incoming.headers, () => socket.destroyed);
      // The slot is held until the reply is counted as unsent, so a client that does not read starts no further calls.
      const encoded = await quota.runCall(async () => {
        const reply = await dispatcher.dispatch(route, call);
        return quota.encodeReply(() => (socket.destroyed ? '' : json.write(method.output, reply)));
      });
      try {
        sendJson(response, headers, encoded);
        if (!response.writableFinished && !socket.destroyed) await untilTaken(response, settings.slowReaderMs);
      } finally {
        quota.releaseReply(encoded.length);
      }
    });
  }

  function toHttpFailure(error: unknown, { headers }: IncomingMessage): HttpFailure {
    if (error instanceof HttpFailure) return error;
    if (error instanceof Failure) return overHttp(error);
    background.warn('a request to the gateway', error, logFieldsOf(traceIn(headers)));
    return overHttp(new Failure(ErrorReason.INTERNAL, 'internal error; the server log has the cause'));
  }

  return (request: IncomingMessage, response) => {
    const { url = '', method: verb = '' } = request;
    if (!url.startsWith('/v1/')) return false;
    const mark = url.indexOf('?');
    const [path, search] = mark < 0 ? [url, ''] : [url.slice(0, mark), url.slice(mark + 1)];
    const headers = headersFor(request);
    const refuse = (error: unknown): void => {
      const problem = toHttpFailure(error, request);
      countRefusal(problem.failure.reason);
      sendProblem(response, headers, problem);
    };
    const match = findMatch(verb, path);
    if (match) serve(match, search, response, headers).catch(refuse);
    else if (verb === 'OPTIONS') response.writeHead(204, headers).end();
    else if (verb === 'GET' && path === OPENAPI_PATH) sendJson(response, headers, openApi);
    else
      refuse(new Failure(ErrorReason.NO_SUCH_ROUTE, `there is no such route; ${OPENAPI_PATH} lists those that are on`));
    return true;
  };
}

function sendJson(response: ServerResponse, headers: OutgoingHttpHeaders, body: JsonBytes): void {
  response.writeHead(200, { ...headers, 'content-type': 'application/json', 'content-length': body.length });
  response.end(body, 'latin1');
}

function untilTaken(response: ServerResponse, patienceMs: number): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(void response.req.socket.destroy()), patienceMs).unref();
    if (response.destroyed) resolve(clearTimeout(timer));
    response.once('close', () => resolve(clearTimeout(timer)));
  });
}
