import { type DescMessage, type DescMethod, fromJsonString, type MessageShape } from '@bufbuild/protobuf';
import { Code, type Transport } from '@connectrpc/connect';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { GATEWAY_ROUTES, type GatewayRoute, isStream } from '../../services/gateway/route-table.ts';
import { FeedmeshError } from '../errors.ts';
import type { Request } from '../request.ts';
import { toHttpRequest } from './http-request.ts';
import { fromProblem } from './problem.ts';

const ROUTES = new Map<DescMethod, GatewayRoute>(GATEWAY_ROUTES.map((route) => [route.method, route]));

export function routeOf(method: DescMethod): GatewayRoute | undefined {
  return ROUTES.get(method);
}

/** Carries calls over the gateway's REST routes and server-sent events. Time limits reach it through the signal. */
export function createGatewayTransport(baseUrl: string, send: typeof fetch): Transport {
  async function open(method: DescMethod, request: Request, headers: Headers, signal?: AbortSignal): Promise<Response> {
    const route = routeOf(method) as GatewayRoute;
    const expectedType = isStream(route) ? 'text/event-stream' : 'application/json';
    headers.set('accept', expectedType);
    const { target, body } = toHttpRequest(route, request, headers);
    const response = await send(baseUrl + target, { method: route.verb, headers, body, signal, redirect: 'error' });
    if (!response.ok) throw fromProblem(await response.text(), response);
    if (!response.headers.get('content-type')?.startsWith(expectedType)) {
      throw new FeedmeshError(`${baseUrl} did not answer as a Feedmesh gateway`, Code.Unknown);
    }
    return response;
  }

  return {
    async unary(method, signal, _timeoutMs, header, input) {
      const response = await open(method, input as Request, new Headers(header), signal);
      const message = parse(method.output, await response.text());
      return { stream: false, ...envelopeOf(response), service: method.parent, method, message };
    },
    async stream(method, signal, _timeoutMs, header, input) {
      const { value: request } = await input[Symbol.asyncIterator]().next();
      const response = await open(method, request, new Headers(header), signal);
      const message = readEvents(method.output, response);
      return { stream: true, ...envelopeOf(response), service: method.parent, method, message };
    },
  };
}

function envelopeOf({ headers }: Response): { header: Headers; trailer: Headers } {
  return { header: headers, trailer: new Headers() };
}

async function* readEvents<Schema extends DescMessage>(
  schema: Schema,
  response: Response,
): AsyncGenerator<MessageShape<Schema>> {
  // A reader, as Safari cannot iterate over a stream.
  const events = response.body
    ?.pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  while (events) {
    const { done, value } = await events.read();
    if (done) return;
    if (value.event === 'error') throw fromProblem(value.data, response);
    yield Object.assign(parse(schema, value.data), value.id && { resumeToken: value.id });
  }
}

/** A newer server may send fields that this client has not heard of. */
function parse<Schema extends DescMessage>(schema: Schema, json: string): MessageShape<Schema> {
  try {
    return fromJsonString(schema, json, { ignoreUnknownFields: true });
  } catch (cause) {
    throw new FeedmeshError(`the gateway's answer is not a ${schema.name}`, Code.Internal, { cause });
  }
}
