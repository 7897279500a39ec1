import { pino } from 'pino';
import { Registry } from 'prom-client';
import { expect, onTestFinished, test } from 'vitest';
import { GraphInternalService } from '../../gen/feedmesh/internal/v1/graph_pb.ts';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import { GraphService } from '../../gen/feedmesh/v1/graph_pb.ts';
import { Background } from '../platform/background.ts';
import { readSettings } from '../platform/config.ts';
import { Failure } from '../platform/errors.ts';
import { Dispatcher } from '../platform/rpc/dispatcher.ts';
import { CallMetrics } from '../platform/telemetry/call-metrics.ts';
import { serverSettings } from './settings.ts';
import { newTrace, startSpanReceiver } from './testing/span-receiver.ts';
import { startTracing } from './tracing.ts';

async function setUp(overrides = {}) {
  const receiver = await startSpanReceiver();
  const lines = [];
  const settings = { ...readSettings(serverSettings, {}), otlpUrl: receiver.url, ...overrides };
  const { tracer, logger } = await startTracing(settings, pino({}, { write: (line) => lines.push(JSON.parse(line)) }));
  onTestFinished(async () => {
    await tracer?.close();
    receiver.close();
  });
  const background = new Background(logger);
  const callMetrics = new CallMetrics(new Registry());
  const dispatcher = new Dispatcher({ ...settings, logger, background, tracer, callMetrics });
  const call = ({ headers = {}, method = GraphService.method.follow, handle = async () => {}, authorize = () => {} }) =>
    dispatcher
      .dispatch({ method, handle }, { headers, authorize, request: () => ({}), isCancelled: () => false })
      .catch((failure) => failure);
  return { receiver, lines, tracer, background, call };
}

const failing = () => Promise.reject(new Error('private words'));

test.each([
  ['a call with no header, at 1 in 1', 1, {}, 1],
  ['the same at 0', 0, {}, 0],
  ['a caller that records, at 0', 0, newTrace(), 1],
  ['a caller that does not', 1, newTrace('00'), 0],
  ["background work's call to another service", 1, { method: GraphInternalService.method.scanFollowers }, 0],
  [
    'a caller without a key',
    1,
    {
      ...newTrace(),
      authorize() {
        throw new Failure(ErrorReason.INVALID_API_KEY, 'no');
      },
    },
    0,
  ],
])('sampling: %s', async (_, traceEvery, request, spans) => {
  const { receiver, tracer, call } = await setUp({ traceEvery });
  await call(request);
  await tracer.close();
  expect(receiver.spans).toHaveLength(spans);
});

test("a failed call's span has its reason and not its message, and its log line has the span", async () => {
  const { receiver, tracer, lines, call } = await setUp({ traceEvery: 1 });
  await call({ handle: failing });
  await tracer.close();
  expect(receiver.spans).toMatchObject([{ status: { code: 2 }, attributes: { 'error.type': 'INTERNAL' } }]);
  expect(receiver.bodies.join()).not.toContain('private');
  const [{ traceId, spanId }] = receiver.spans;
  expect(lines).toMatchObject([{ msg: 'Follow failed', trace_id: traceId, span_id: spanId }]);
});

test("without tracing, a failed call's log line still has its caller's trace", async () => {
  const { tracer, lines, call } = await setUp({ otlpUrl: '' });
  const { traceId, headers } = newTrace();
  await call({ headers, handle: failing });
  expect([tracer, lines]).toMatchObject([undefined, [{ trace_id: traceId }]]);
});

test("a failed job's log line has its trace, though the bus writes it", async () => {
  const { tracer, lines, background } = await setUp();
  const { traceId, headers } = newTrace();
  await tracer.job('queue', headers.traceparent, failing).catch((error) => background.warn('a job', error));
  expect(lines).toMatchObject([{ trace_id: traceId }]);
});

test('a job that names no trace joins none, whoever started it', async () => {
  const { tracer } = await setUp();
  const look = async () => tracer.traceparentForJob();
  expect(
    await tracer.job('outer', newTrace().headers.traceparent, () => tracer.job('inner', '', look)),
  ).toBeUndefined();
});

test('while the receiver stalls, calls go on and spans past the queue are dropped', async () => {
  const { receiver, tracer, call } = await setUp({ traceEvery: 1 });
  const { promise: status, resolve: answer } = Promise.withResolvers<number>();
  receiver.status = status;
  for (let calls = 0; calls < 5000; calls++) await call({});
  answer(200);
  await tracer.close();
  expect(receiver.spans.length).toBeGreaterThan(0);
  expect(receiver.spans.length).toBeLessThanOrEqual(4096 + 512);
});

test('a receiver that refuses spans is logged', async () => {
  const { receiver, tracer, lines, call } = await setUp({ traceEvery: 1 });
  receiver.status = 400;
  await call({});
  await tracer.close();
  expect(lines).toMatchObject([{ msg: 'exporting spans failed' }]);
});
