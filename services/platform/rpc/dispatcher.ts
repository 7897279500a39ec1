import type { DescMessage, Message } from '@bufbuild/protobuf';
import { Code } from '@connectrpc/connect';
import { ErrorReason } from '../../../gen/feedmesh/v1/error_pb.ts';
import type { Background } from '../background.ts';
import { Failure, isUnavailable, overloaded } from '../errors.ts';
import { AdmissionController, type CallQueue } from '../limits/admission.ts';
import type { Logger } from '../logger.ts';
import { type CallMetrics, type MethodTally, OK } from '../telemetry/call-metrics.ts';
import { logFieldsOf, type RequestHeaders, traceIn } from '../telemetry/traceparent.ts';
import type { Tracer } from '../telemetry/tracer.ts';
import { lacksRight, type Right } from './api-keys.ts';
import { leavesMark, type Reply, type Route, type StreamRoute, type UnaryRoute } from './routes.ts';
import { type IncomingStream, type StreamLimits, Streams } from './streams.ts';

const SLOW_DEADLINE_MS = 3_600_000;

export interface DispatcherOptions extends StreamLimits {
  /** For calls that bring no deadline. */
  deadlineMs: number;
  maxCalls: number;
  logger: Logger;
  background: Background;
  callMetrics: CallMetrics;
  tracer?: Tracer;
}

/** What a transport knows of a call. */
export interface IncomingCall {
  /** Throws unless the caller may make it. Returns the right of their key, if they came with one. */
  authorize(): Right | undefined;
  timeoutMs: number | undefined;
  headers: RequestHeaders;
  /** Called only once the caller is known. */
  request(): Message;
  isCancelled(): boolean;
}

/** What every network call goes through: authorisation, the limits on calls, the deadline, errors, counting and tracing. */
export class Dispatcher {
  private readonly streams: Streams;
  private calls = 0;
  private readonly slowCalls = new Set<RunningCall>();
  private readonly admission = new AdmissionController();
  // Made once, as a refusal must cost far less than an answer.
  private readonly tooMany: Failure;
  private readonly tooSlow = overloaded('calls arrive faster than they end');

  constructor(private readonly options: DispatcherOptions) {
    this.streams = new Streams(options);
    this.tooMany = overloaded(`${options.maxCalls} calls are in progress`);
  }

  get callsInProgress(): number {
    return this.calls;
  }

  get openStreams(): number {
    return this.streams.size;
  }

  /** Rejects only with a Failure. */
  dispatch(route: UnaryRoute, incoming: IncomingCall): Promise<Reply<DescMessage>> {
    const { tracer } = this.options;
    return tracer ? this.trace(tracer, route, incoming) : this.serve(route, incoming);
  }

  /** Resolves when the caller has left. Rejects only with a Failure. */
  stream(route: StreamRoute, incoming: IncomingStream): Promise<void> {
    const tally = this.options.callMetrics.of(route.method);
    return this.streams.serve(route, incoming).then(
      () => tally.count(OK),
      (error: unknown) => {
        const failure = this.toFailure(route, error, true, incoming.headers);
        tally.count(failure.code);
        throw failure;
      },
    );
  }

  /** Counts a call that its transport rejected before reading the request. */
  countRejection(route: Route, failure: Failure): void {
    this.options.callMetrics.of(route.method).count(failure.code);
  }

  /** Tells streams, and calls that may wait for minutes, to give up, so that they do not hold up a shutdown. */
  abandonSlowCalls(): void {
    for (const call of this.slowCalls) call.expired = true;
    this.streams.close();
  }

  /** Apart from `dispatch`, which would allocate for the closure on every call. */
  private trace(tracer: Tracer, route: UnaryRoute, incoming: IncomingCall): Promise<Reply<DescMessage>> {
    return tracer.call(route.method, incoming.headers, () => this.serve(route, incoming));
  }

  private serve(route: UnaryRoute, incoming: IncomingCall): Promise<Reply<DescMessage>> {
    const tally = this.options.callMetrics.of(route.method);
    return new Promise((resolve, reject) => {
      const usualMs = route.isSlow ? SLOW_DEADLINE_MS : this.options.deadlineMs;
      const timeoutMs = Math.min(incoming.timeoutMs ?? usualMs, SLOW_DEADLINE_MS);
      let queue: CallQueue | undefined;
      let request: Message;
      try {
        const right = incoming.authorize();
        if (this.calls >= this.options.maxCalls) throw this.tooMany;
        request = incoming.request();
        if (right === 'read' && leavesMark(request)) throw lacksRight('write');
        queue = route.trafficClass && this.admission.admit(route.method.parent.name, route.trafficClass, timeoutMs);
        if (route.trafficClass && !queue) throw this.tooSlow;
      } catch (refusal) {
        tally.count(refusal instanceof Failure ? refusal.code : Code.Internal);
        return reject(refusal);
      }
      const timer = setTimeout(
        () => {
          call.expired = true;
          call.count(Code.DeadlineExceeded);
          reject(new Failure(ErrorReason.DEADLINE_EXCEEDED, 'the call ran out of time'));
        },
        // Whole milliseconds, as Node keeps a list of timers for each distinct delay.
        Math.max(0, Math.ceil(timeoutMs)),
      );
      const call = new RunningCall(incoming, queue, tally);
      // A call counts until its work ends, not until its deadline, or a stalled store would let work pile up.
      this.calls++;
      if (route.isSlow) this.slowCalls.add(call);
      start(route, request, call).then(
        (reply) => {
          this.release(call, timer);
          call.count(OK);
          resolve(reply ?? {});
        },
        (error: unknown) => {
          this.release(call, timer, error instanceof Failure && error.reason === ErrorReason.OVERLOADED);
          const failure = this.toFailure(route, error, call.abandoned, incoming.headers);
          call.count(failure.code);
          reject(failure);
        },
      );
    });
  }

  private release(call: RunningCall, timer: NodeJS.Timeout, wasRejected = false): void {
    this.slowCalls.delete(call);
    this.calls--;
    call.queue?.release(wasRejected ? 'rejected' : call.abandoned ? 'late' : 'in time');
    clearTimeout(timer);
  }

  private toFailure(route: Route, error: unknown, isQuiet: boolean, headers: RequestHeaders): Failure {
    if (isUnavailable(error) && !isQuiet)
      this.options.background.warn(route.method.name, error, logFieldsOf(traceIn(headers)));
    if (error instanceof Failure) return error;
    this.options.logger.error({ ...logFieldsOf(traceIn(headers)), err: error }, `${route.method.name} failed`);
    return new Failure(ErrorReason.INTERNAL, 'internal error; the server log has the cause');
  }
}

/** A handler may also throw before it has made a promise. */
function start(route: UnaryRoute, request: Message, call: RunningCall): ReturnType<UnaryRoute['handle']> {
  try {
    return route.handle(request, call);
  } catch (error) {
    return Promise.reject(error);
  }
}

class RunningCall {
  expired = false;
  private isCounted = false;
  private readonly startedAt = performance.now();

  constructor(
    private readonly incoming: IncomingCall,
    readonly queue: CallQueue | undefined,
    private readonly tally: MethodTally,
  ) {}

  /** Only what the caller was told counts, not how the work ended after its deadline. */
  count(code: Code | typeof OK): void {
    if (this.isCounted) return;
    this.isCounted = true;
    this.tally.count(code);
    this.tally.latency.add(performance.now() - this.startedAt);
  }

  get abandoned(): boolean {
    return this.expired || this.incoming.isCancelled();
  }
}
