import {
  create,
  type DescMessage,
  type DescMethod,
  type DescService,
  fromBinary,
  type Message,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from '@bufbuild/protobuf';
import type { TrafficClass } from '../limits/admission.ts';
import type { Right } from './api-keys.ts';

export interface Call {
  /** True once nobody waits for the answer: the caller left, or the deadline passed. */
  readonly abandoned: boolean;
}

/** A handler may answer with the response already encoded, which spares the hot path all encoding. */
export type Reply<Schema extends DescMessage> = MessageInitShape<Schema> | Uint8Array;

/** Where the response has no fields, a handler need not make one. */
type NoReply<Schema extends DescMessage> = keyof MessageShape<Schema> extends keyof Message ? Promise<void> : never;

type Handler<Method extends Pick<DescMethod, 'input' | 'output' | 'methodKind'>> =
  Method['methodKind'] extends 'server_streaming'
    ? (request: MessageShape<Method['input']>, signal: AbortSignal) => AsyncIterable<Reply<Method['output']>>
    : (
        request: MessageShape<Method['input']>,
        call: Call,
      ) => Promise<Reply<Method['output']>> | NoReply<Method['output']>;

export type Handlers<Service extends DescService> = {
  [Name in keyof Service['method']]: Handler<Service['method'][Name]>;
};

/** One call, served alike over gRPC, over Connect and inside the process. */
export type Route = UnaryRoute | StreamRoute;

export interface UnaryRoute {
  method: DescMethod;
  needs: Right;
  handle(request: Message, call: Call): Promise<Reply<DescMessage> | undefined>;
  /** It may take minutes by design, so the usual default deadline does not apply. */
  isSlow: boolean;
  /** Undefined if it is never shed: an operator's call, or one that serves a call admitted elsewhere. */
  trafficClass: TrafficClass | undefined;
}

export interface StreamRoute {
  method: DescMethod;
  needs: Right;
  /** Makes a message only when it is asked for one, so nothing piles up. It ends soon after the signal. */
  watch(request: Message, signal: AbortSignal): AsyncIterable<Reply<DescMessage>>;
}

export function createRoutes<Service extends DescService>(
  service: Service,
  handlers: Handlers<Service>,
  slow: readonly (keyof Service['method'])[] = [],
): Route[] {
  return service.methods.map((method): Route => {
    const handler = handlers[method.localName];
    if (method.methodKind === 'server_streaming')
      return { method, needs: 'read', watch: handler as StreamRoute['watch'] };
    const trafficClass = getTrafficClass(method);
    const needs = trafficClass === 'timeline' ? 'read' : (trafficClass ?? 'admin');
    return {
      method,
      needs,
      handle: handler as UnaryRoute['handle'],
      isSlow: slow.includes(method.localName),
      trafficClass,
    };
  });
}

export function encodeReply({ output }: DescMethod, reply: Reply<DescMessage> = {}): Uint8Array {
  return reply instanceof Uint8Array ? reply : toBinary(output, create(output, reply));
}

export function decodeReply({ output }: DescMethod, reply: Reply<DescMessage> = {}): Message {
  return reply instanceof Uint8Array ? fromBinary(output, reply) : create(output, reply);
}

/** The one way in which a read can write. */
export function leavesMark(request: Message & { markSeen?: boolean }): boolean {
  return request.markSeen === true;
}

function getTrafficClass({ parent, name }: DescMethod): TrafficClass | undefined {
  if (/(Internal|Admin)Service$/.test(parent.name)) return undefined;
  if (!/^(Get|BatchGet|List|Rank)/.test(name)) return 'write';
  return parent.name === 'TimelineService' ? 'timeline' : 'read';
}
