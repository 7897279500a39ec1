// Test projects: embedded
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runFeedmesh } from '../../../scripts/launch.ts';
import { projectRoot } from '../../../scripts/paths.ts';
import { MEASURED } from './costs.ts';
import { planText } from './index.ts';
import { planFor } from './sizing.ts';
import { parseQuantity, readWorkload } from './workload.ts';

const plan = (flags = {}) => planFor(readWorkload({ dailyUsers: '5M', ...flags }));
const doc = (name) => readFileSync(join(projectRoot, 'docs', name), 'utf8');

test('5M users give about 8,700 pages and 4,200 deliveries a second, as text and as JSON', async () => {
  const args = 'plan --daily-users 5M --refreshes 50 --posts 600,000 --followers 200 --peak-factor 3'.split(' ');
  const [text, json] = await Promise.all([runFeedmesh(args), runFeedmesh([...args, '--json'])]);
  expect(text).toMatchObject({ code: 0, stderr: '' });
  expect(text.stdout).toMatch(/pages\/s +8,700\n +posts\/s +21\n +likes\/s +100\n +deliveries\/s +4,200\n/);
  expect(JSON.parse(json.stdout)).toMatchObject({
    peakPerSecond: { pages: expect.closeTo(8680.6, 1), deliveries: expect.closeTo(4166.7, 1) },
    costs: { measured: MEASURED },
  });
});

test.each(Object.entries(MEASURED))('the cost %s is the figure in docs/performance.md', (_, { value, row, nth }) => {
  const lines = doc('performance.md')
    .split('\n')
    .filter((line) => line.startsWith(`| ${row} |`));
  expect(lines, `rows labelled "${row}"`).toHaveLength(1);
  const figures = lines[0].slice(row.length + 2).match(/\d[\d,.]*/g);
  expect(Number(figures[nth - 1].replaceAll(',', ''))).toBe(value);
});

test.each([
  ['timeline', 'pagesPerCpuSecond', 86_806],
  ['gateway', 'gatewayPagesPerCpuSecond', 43_403],
  ['ranking', 'rankedPagesPerSecond', 8_681],
  ['fanout', 'deliveriesPerSecond', 416_667],
  ['publish', 'postsPerSecond', 2_083],
  ['interaction', 'likesPerSecond', 10_417],
])('%s gets the fewest replicas that stay within the utilization', (role, cost, rate) => {
  const { replicas } = plan({ dailyUsers: '50M', posts: '60M', ranked: '10%', gateway: '50', utilization: '25%' });
  const utilizationOf = (count) => rate / MEASURED[cost].value / count;
  expect(utilizationOf(replicas[role])).toBeLessThanOrEqual(0.25);
  expect(utilizationOf(replicas[role] - 1)).toBeGreaterThan(0.25);
});

test('an idle site has two of each role, and no gateway unless it uses one', () => {
  const idle = plan({ dailyUsers: '1', refreshes: '0', posts: '0', followers: '0', gateway: '0' });
  const { gateway, ...others } = idle.replicas;
  expect([gateway, ...new Set(Object.values(others))]).toEqual([0, 2]);
  expect(planText(idle)).not.toMatch(/NaN|undefined|∞/);
});

test('the threshold is a round audience that is delivered in time, and bigger accounts are merged in', () => {
  const audience = MEASURED.deliveriesPerSecond.value * 60;
  const { followers } = plan({ deliverySeconds: '60' }).threshold;
  expect(String(followers)).toMatch(/^\d0+$/);
  expect(followers).toBeLessThanOrEqual(audience);
  expect(followers).toBeGreaterThan(audience / 2);
  const listsWith = (most) => plan({ deliverySeconds: '60', maxFollowers: `${most}` }).readAmplification.listsPerPage;
  expect([listsWith(followers), listsWith(followers + 1)]).toEqual([1, 6]);
});

test('bytes follow from the rows and items of a day', () => {
  const flags = { activeUsers: '2k', posts: '100', likes: '1k', followers: '10', itemBytes: '768', replication: '2' };
  const { inboxBytes, estimates } = plan({ ...flags, dailyUsers: '864', peakFactor: '2', inboxCap: '100' });
  expect(inboxBytes).toBe(200_000 * MEASURED.inboxEntryBytes.value);
  expect(estimates).toEqual({
    cachedPostBytes: 700_000,
    cachedFollowBytes: 440_640,
    redisBytes: inboxBytes + 1_140_640,
    replyBytesPerSecond: 19_460,
    cassandraBytesPerDay: 520_000,
    cassandraExpiringBytes: 3_816_000,
    cassandraGraphBytes: 4_320_000,
    cassandraBytesAfterYear: 197_936_000,
  });
});

test('every estimate is printed as one', () => {
  const { estimates } = plan();
  expect(planText(plan()).match(/\(estimate\) +[\d.]+ [MGT](B|bit\/s)\n/g)).toHaveLength(Object.keys(estimates).length);
});

test.each([
  [4_100_000, ['4.1M', '4.1m', '4.1 million', '4,100k', '4,100,000', '4_100_000', '4 100 000', ' 4100000 ', '4.1e6']],
  [2e9, ['2B', '2bn']],
  [0.125, ['0.125']],
  [undefined, ['', 'M', '-5', '5MB', '1,5M', '60,00', '0,500', '600.000', '1.000.000', '0x10', 'NaN', '5constructor']],
])('%s is read from %j', (value, texts) => {
  expect(texts.map(parseQuantity)).toEqual(texts.map(() => value));
});

test.each([
  [{ dailyUsers: undefined }, '--daily-users is required'],
  [{ dailyUsers: '0' }, '--daily-users must be a number from 1 to 100,000,000,000, such as 5M'],
  [{ posts: '1e99' }, '--posts must be a number from 0 to'],
  [{ posts: '' }, '--posts must be a number'],
  [{ peakFactor: '0.5' }, '--peak-factor must be a number from 1 to'],
  [{ utilization: '0.5' }, '--utilization must be a whole percentage from 1 to 100'],
  [{ ranked: '101%' }, '--ranked must be a whole percentage'],
  [{ inboxCap: '5000' }, '--inbox-cap must be a whole number from 1 to 4000'],
  [{ activeUsers: '4M' }, '--active-users must be at least --daily-users'],
  [{ maxFollowers: '100' }, '--max-followers must be at least --followers, which is 200'],
])('refuses %j', (flags, message) => {
  expect(() => plan(flags)).toThrow(message);
});
