import { once } from 'node:events';
import { createServer, request as httpRequest } from 'node:http';
import { text } from 'node:stream/consumers';
import { SignJWT } from 'jose';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { launchFeedmesh } from '../../../scripts/launch.ts';
import { defaultRuntime } from '../../../scripts/runtime.ts';
import { startServer } from '../../host/server.ts';
import { grpcApi, localApi } from '../../host/testing/api.ts';
import { createStorage } from '../../host/testing/deployment.ts';
import { createLogger } from '../../platform/logger.ts';
import { pathFieldsOf } from '../route-table.ts';

export const JWT_SECRET = 'a secret for tests, of enough length';

export const inSeconds = (seconds) => Date.now() / 1000 + seconds;

export function tokenOf(sub, claims = {}, key = Buffer.from(JWT_SECRET), header = { alg: 'HS256' }) {
  return new SignJWT({ sub, exp: inSeconds(3600), ...claims }).setProtectedHeader(header).sign(key);
}

/** The route's path with an id for each field, by local name. */
export function pathOf(route, ids = {}) {
  return pathFieldsOf(route).reduce(
    (path, [name, { localName }]) => path.replace(`{${name}}`, encodeURIComponent(ids[localName] ?? 'some-id')),
    route.path,
  );
}

/** `line` is a verb and a path, which is sent as it is. Resolves at the response's head. */
async function open(port, line, { as, token, headers, body } = {}, aud = undefined) {
  const [method, path] = line.split(' ');
  const bearer = as === undefined ? token : await tokenOf(as, { aud });
  const sent = typeof body === 'object' && !Buffer.isBuffer(body) ? JSON.stringify(body) : body;
  const usual = {
    ...(bearer && { authorization: `Bearer ${bearer}` }),
    ...(sent && { 'content-type': 'application/json', 'transfer-encoding': 'chunked' }),
  };
  const request = httpRequest({
    host: '127.0.0.1',
    port,
    method,
    path,
    agent: false,
    headers: { ...usual, ...headers },
  });
  request.on('error', () => {});
  onTestFinished(() => void request.destroy());
  return (await once(request.end(sent), 'response'))[0];
}

/** Calls to the gateway at `portOf()`. The tokens that `as` creates have the audience `getAudience()`. */
export function gatewayAt(portOf, getAudience = () => undefined) {
  const openRequest = (line, options?) => open(portOf(), line, options, getAudience());
  return {
    open: openRequest,
    /** A stream is left at its head. */
    async call(line, options?) {
      const response = await openRequest(line, options);
      const { statusCode: status, headers } = response;
      const isStream = headers['content-type'] === 'text/event-stream';
      const content = isStream ? void response.destroy() : await text(response);
      return { status, headers, body: /json/.test(headers['content-type']) ? JSON.parse(content) : content };
    },
    /** Gathers events as they come. */
    async watch(path, options?) {
      const response = await openRequest(`GET ${path}`, options);
      if (response.statusCode !== 200) throw new Error(await text(response));
      const events = [];
      let rest = '';
      response.setEncoding('utf8').on('data', (chunk) => {
        const blocks = (rest + chunk).split('\n\n');
        rest = blocks.pop();
        for (const block of blocks) {
          const fields = Object.fromEntries(block.split('\n').map((line) => line.split(/: (.*)/s, 2)));
          events.push({ ...fields, data: JSON.parse(fields.data) });
        }
      });
      return {
        events,
        headers: response.headers,
        postIds: () => events.flatMap(({ data }) => data.items ?? []).map(({ post }) => post.id),
        ended: new Promise((resolve) => response.on('error', () => {}).on('close', resolve)),
        close: () => response.destroy(),
      };
    },
  };
}

/** An embedded server in the test's process, or under Deno in its own. `env` is read when the block starts. */
export function useGateway(env = () => ({}), runtime = defaultRuntime()) {
  const gateway = {
    ...gatewayAt(
      () => gateway.server.httpPort,
      () => storage.settings.jwtAudience || undefined,
    ),
    server: undefined,
    api: undefined,
  };
  let storage: Awaited<ReturnType<typeof createStorage>>;
  beforeAll(async () => {
    const ports = { FEEDMESH_GRPC_PORT: '0', FEEDMESH_HTTP_PORT: '0' };
    storage = await createStorage('embedded', { ...ports, FEEDMESH_JWT_SECRET: JWT_SECRET, ...env() });
    if (runtime === 'deno') {
      gateway.server = await launchFeedmesh({ env: storage.env, runtime });
      gateway.api = grpcApi(() => gateway.server.grpcPort);
      return;
    }
    gateway.server = await startServer(storage.settings, createLogger(process.env.TEST_LOG_LEVEL ?? 'silent'));
    gateway.api = localApi(gateway.server.routes);
  });
  afterAll(async () => {
    await gateway.server?.stop();
    await storage?.remove();
  });
  return gateway;
}

/** The app's side: a server that notes its requests, and answers as the test sets `answer`. */
export function useAppServer(answer) {
  const app = { url: '', requests: [], answer };
  const server = createServer(async (request, response) => {
    const seen = { url: request.url, headers: request.headers, body: await text(request) };
    app.requests.push(seen);
    app.answer(response, seen);
  });
  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    app.url = `http://127.0.0.1:${server.address().port}`;
  });
  afterAll(() => server.close().closeAllConnections());
  return app;
}

/** Such as `404 POST_NOT_FOUND post_id`, or `200`. */
export function outcomeOf({ status, body }) {
  return [status, body?.reason?.replace('ERROR_REASON_', ''), body?.field].filter(Boolean).join(' ');
}
