// Test projects: embedded
import { expect, onTestFinished, test, vi } from 'vitest';
import { DeliveryMode } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { Background } from '../../platform/background.ts';
import { createEmbeddedBus } from '../../platform/bus/embedded.ts';
import { createLogger } from '../../platform/logger.ts';
import { createOtlpTracer } from '../../platform/telemetry/otlp-tracer.ts';
import { startRoles } from '../roles.ts';
import { localApi } from '../testing/api.ts';
import { freshIds } from '../testing/deployment.ts';
import { fail, hold } from '../testing/hold.ts';
import { newTrace, startSpanReceiver } from '../testing/span-receiver.ts';
import { useStores } from '../testing/world.ts';

const context = useStores('embedded', { FEEDMESH_SWEEP_INTERVAL_MS: '600000' });

/** Every role but the gateway, on a bus of its own that tries each job once. */
function start(tracer?) {
  const background = new Background(createLogger('silent'));
  onTestFinished(() => background.stop());
  const bus = createEmbeddedBus(background, { maxAttempts: 1, firstDelayMs: 0 });
  const { routes, metrics } = startRoles({ ...context.stores, background, bus, tracer }, context.storage.settings);
  /** By name and labels, without the prefix. */
  async function scrape() {
    const samples = (await metrics.metrics()).matchAll(/^feedmesh_(\S+) (\S+)$/gm);
    return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
  }
  return { api: localApi(routes), bus, scrape };
}

test('a stuck job is lag, one that fails for good is a dead letter, and each delivery is counted', async () => {
  const { api, scrape } = start();
  const { reader, author, star } = freshIds();
  await api.follow(reader, author);
  await api.firstPage(reader);
  await api.admin.setDeliveryMode({ userId: star, mode: DeliveryMode.PULL });

  const stuck = hold(context.stores.inboxes, 'push');
  await api.post(author);
  await stuck.reached;
  await expect.poll(scrape).toMatchObject({
    'fanout_jobs{lane="inbox_small"}': 1,
    'fanout_lag_seconds{lane="inbox_small"}': expect.toSatisfy((seconds) => seconds > 0.05 && seconds < 60),
    'fanout_lag_seconds{lane="inbox_large"}': 0,
  });
  stuck.release();
  await api.post(star);
  await api.settle();
  await expect.poll(scrape).toMatchObject({
    'fanout_posts_total{mode="push"}': 1,
    'fanout_posts_total{mode="pull"}': 1,
    'fanout_writes_total{tier="inbox"}': 2,
    'fanout_writes_total{tier="late"}': 0,
    'fanout_delivery_seconds_bucket{le="0.05"}': expect.toSatisfy((posts) => posts < 2),
    'fanout_delivery_seconds_bucket{le="300"}': 2,
    dead_letters: 0,
  });

  const restore = fail(context.stores.inboxes, 'push');
  await api.post(author);
  await expect.poll(scrape).toMatchObject({ dead_letters: 1, 'fanout_writes_total{tier="inbox"}': 2 });
  restore();
  await api.admin.replayDeadLetters({});
  await api.settle();
});

test('a scrape succeeds while the bus is away, and says so', async () => {
  const { bus, scrape } = start();
  const restore = fail(bus, 'backlog');
  expect(await scrape()).toMatchObject({ queues_up: 0, degraded_reads_total: 0 });
  expect(await scrape()).not.toHaveProperty('dead_letters');
  restore();
  expect(await scrape()).toMatchObject({ queues_up: 1, dead_letters: 0 });
});

test('the degraded reads are exactly the pages that say so', async () => {
  const { api, scrape } = start();
  const { userId, author } = freshIds();
  await api.follow(userId, author);
  await api.post(author);
  await api.settle();
  context.stores.cache.clear();
  const restore = fail(context.stores.interactions.reactions, 'lastOutgoing');
  const pages = [await api.timeline.getHomeTimeline({ userId }), await api.timeline.getRankedFeed({ userId })];
  restore();
  pages.push(await api.timeline.getHomeTimeline({ userId }));
  expect(pages.map(({ degraded }) => degraded)).toEqual([true, true, false]);
  expect(await scrape()).toMatchObject({ degraded_reads_total: 2 });
});

test("a post whose job was lost is delivered by the relay in its call's trace", async () => {
  const receiver = await startSpanReceiver();
  const tracer = createOtlpTracer({ otlpUrl: receiver.url, traceEvery: 0, serviceName: 'test', onExportError() {} });
  onTestFinished(() => tracer.close().then(receiver.close));
  const { api } = start(tracer);
  const { traceId, headers } = newTrace();
  vi.spyOn(context.stores.log, 'append').mockRejectedValueOnce(new Error('away'));
  await tracer.job('caller', headers.traceparent, () => api.post('author'));
  await expect.poll(() => receiver.spans).toContainEqual(expect.objectContaining({ traceId, name: 'write inboxes' }));
});
