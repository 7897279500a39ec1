import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { refusalOf } from '../host/testing/refusal.ts';
import { Background } from '../platform/background.ts';
import { createLogger } from '../platform/logger.ts';
import { useAppServer } from './testing/http.ts';
import { createSigningKey, publishKeys } from './testing/signing-keys.ts';
import { TokenVerifier } from './tokens.ts';

const MINUTE_MS = 60_000;
const [oldKey, newKey] = await Promise.all(['old', 'new'].map((kid) => createSigningKey('ES256', kid)));
const provider = useAppServer();
const advanceClock = (ms: number) => vi.setSystemTime(Date.now() + ms);
const failFetches = () => {
  provider.answer = (response) => response.writeHead(500).end();
};

let verifier: TokenVerifier;
/** Returns the user id, or the reason of the rejection. */
async function verifyToken(token: Promise<string>): Promise<string> {
  const verifying = verifier.verify(await token);
  return verifying.then(
    ({ userId }) => userId,
    async () => (await refusalOf(verifying)).reason,
  );
}

beforeEach(async () => {
  vi.setSystemTime(Date.now());
  const background = new Background(createLogger('silent'));
  // Delays advance the test's clock instead of taking real time.
  background.pause = async (ms) => {
    await new Promise(setImmediate);
    advanceClock(ms);
  };
  verifier = new TokenVerifier(
    { jwtSecret: '', jwtIssuer: '', jwtAudience: 'feed', jwksUrl: provider.url },
    background,
  );
  publishKeys(provider, oldKey);
  expect(await verifyToken(oldKey.sign())).toBe('ann');
  provider.requests.length = 0;
});
afterEach(() => vi.useRealTimers());

test.each([
  ['its kid', { kid: 'new' }],
  ['no kid', {}],
])('a token of a key published right after a fetch is accepted, with %s', async (_, header) => {
  publishKeys(provider, oldKey, newKey);
  expect(await verifyToken(newKey.sign(header))).toBe('ann');
  expect(provider.requests).toHaveLength(1);
});

test('a fetch that began before a key was published does not reject its tokens', async () => {
  const { promise: heldResponse, resolve } = Promise.withResolvers();
  provider.answer = resolve;
  const unknown = verifyToken(oldKey.sign({ kid: 'unknown' }));
  const response = await heldResponse;
  publishKeys(provider, oldKey, newKey);
  const verifying = verifier.verify(await newKey.sign());
  response.end(JSON.stringify({ keys: [oldKey.jwk] }));
  expect([await unknown, (await verifying).userId]).toEqual(['INVALID_TOKEN', 'ann']);
});

test('unknown kids cause at most one fetch a second, and do not block a new key', async () => {
  const startMs = Date.now();
  for (let round = 0; round < 3; round++) {
    const tokens = await Promise.all(
      Array.from({ length: 50 }, (_, index) => oldKey.sign({ kid: `${round}-${index}` })),
    );
    expect(new Set(await Promise.all(tokens.map(verifyToken)))).toEqual(new Set(['INVALID_TOKEN']));
  }
  expect(provider.requests).toHaveLength(3);
  expect(Date.now() - startMs).toBe(3000);
  publishKeys(provider, oldKey, newKey);
  expect(await verifyToken(newKey.sign())).toBe('ann');
});

test('retries of a rejected token cause no fetch for 10 s', async () => {
  const token = newKey.sign();
  for (let attempt = 0; attempt < 3; attempt++) expect(await verifyToken(token)).toBe('INVALID_TOKEN');
  expect(provider.requests).toHaveLength(1);
  publishKeys(provider, newKey);
  advanceClock(10_000);
  expect(await verifyToken(token)).toBe('ann');
});

test('an outage gets exponential backoff, and an unknown key is not reported as invalid', async () => {
  failFetches();
  const token = newKey.sign();
  const fetchTimesMs = [];
  for (const endMs = Date.now() + 2 * MINUTE_MS; Date.now() < endMs; advanceClock(500)) {
    expect(await verifyToken(token)).toBe('BACKEND_UNAVAILABLE');
    if (provider.requests.length > fetchTimesMs.length) fetchTimesMs.push(Date.now());
  }
  const intervalsSeconds = fetchTimesMs.slice(1).map((timeMs, index) => (timeMs - fetchTimesMs[index]) / 1000);
  expect(intervalsSeconds).toEqual([1, 2, 4, 8, 16, 30, 30]);
  publishKeys(provider, newKey);
  advanceClock(30_000);
  expect(await verifyToken(token)).toBe('ann');
});

test('known keys are accepted for 6 hours of an outage', async () => {
  failFetches();
  advanceClock(359 * MINUTE_MS);
  expect(await verifyToken(oldKey.sign())).toBe('ann');
  advanceClock(MINUTE_MS);
  expect(await verifyToken(oldKey.sign())).toBe('BACKEND_UNAVAILABLE');
});

test('during an outage a known key does not wait for the retry, which then removes a withdrawn key', async () => {
  failFetches();
  advanceClock(10 * MINUTE_MS);
  expect(await verifyToken(oldKey.sign())).toBe('ann');
  const { promise: heldResponse, resolve } = Promise.withResolvers();
  provider.answer = resolve;
  expect(await verifyToken(oldKey.sign())).toBe('ann');
  const response = await heldResponse;
  publishKeys(provider, newKey);
  response.end(JSON.stringify({ keys: [newKey.jwk] }));
  await expect.poll(() => verifyToken(oldKey.sign())).toBe('INVALID_TOKEN');
});
