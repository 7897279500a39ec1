import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { refusalOf } from '../host/testing/refusal.ts';
import { Background } from '../platform/background.ts';
import { createLogger } from '../platform/logger.ts';
import { inSeconds, JWT_SECRET, tokenOf, useAppServer } from './testing/http.ts';
import { createSigningKey, publishKeys } from './testing/signing-keys.ts';
import { signToken, TokenVerifier } from './tokens.ts';

const NONE = { jwtSecret: '', jwksUrl: '', jwtIssuer: '', jwtAudience: '' };
const verifierOf = (settings) => new TokenVerifier({ ...NONE, ...settings }, new Background(createLogger('silent')));
const reasonOf = async (verifier, token) => (await refusalOf(verifier.verify(await token))).reason;

const [rsa, edwards, old, next, stranger] = await Promise.all([
  createSigningKey('RS256', 'rsa'),
  createSigningKey('EdDSA', 'edwards'),
  ...['old', 'next', 'old'].map((kid) => createSigningKey('ES256', kid)),
]);
const provider = useAppServer();
const publish = (...keys) => publishKeys(provider, ...keys);
beforeEach(() => publish(rsa, edwards, old, next));
afterEach(() => vi.useRealTimers());

test.each([
  ['no exp', { exp: undefined }],
  ['an exp that has just passed', { exp: inSeconds(-1) }],
  ['an nbf to come', { nbf: inSeconds(3000) }],
  ['no sub', { sub: undefined }],
  ['an empty sub, which would be the anonymous viewer', { sub: '' }],
  ['a number as sub', { sub: 7 }],
  ['a sub of 129 bytes', { sub: 'é'.repeat(64).concat('a') }],
  ['half a character in sub', { sub: '\ud800' }],
  ['another issuer', { iss: 'other' }],
  ['no issuer', { iss: undefined }],
  ['another audience', { aud: 'other' }],
])('a token with %s is refused', async (_, claims) => {
  const verifier = verifierOf({ jwtSecret: JWT_SECRET, jwtIssuer: 'app', jwtAudience: 'feed' });
  const good = { iss: 'app', aud: ['web', 'feed'], nbf: inSeconds(2) };
  expect(await verifier.verify(await tokenOf('ann', good))).toMatchObject({ userId: 'ann' });
  const token = await tokenOf('ann', { ...good, ...claims });
  expect(await reasonOf(verifier, token)).toBe('INVALID_TOKEN');
  expect(verifier.recall(token)).toBeUndefined();
});

test.each([
  ['', 'other-app'],
  ['', ['other-app']],
  ['', ''],
  ['feed', 'feed-of-other-app'],
  ['feed', ['other-app']],
  ['feed', undefined],
])(
  'with the audience %j, a token with aud %j is rejected, and the error names the setting',
  async (jwtAudience, aud) => {
    const verifier = verifierOf({ jwtSecret: JWT_SECRET, jwtAudience });
    expect(await refusalOf(verifier.verify(await tokenOf('ann', { aud })))).toMatchObject({
      reason: 'INVALID_TOKEN',
      message: expect.stringContaining('FEEDMESH_JWT_AUDIENCE'),
    });
  },
);

test('a JWKS URL requires an audience', () => {
  expect(() => verifierOf({ jwksUrl: provider.url })).toThrow('FEEDMESH_JWKS_URL requires FEEDMESH_JWT_AUDIENCE');
});

test('a token is remembered until it expires', async () => {
  const settings = { ...NONE, jwtSecret: JWT_SECRET, jwtIssuer: 'app', jwtAudience: 'feed' };
  const verifier = verifierOf(settings);
  const token = await signToken(settings, 'ann', 60);
  const { expiresAtMs } = await verifier.verify(token);
  vi.setSystemTime(expiresAtMs - 1);
  expect(verifier.recall(token).userId).toBe('ann');
  vi.setSystemTime(expiresAtMs);
  expect(verifier.recall(token)).toBeUndefined();
  expect(await reasonOf(verifier, token)).toBe('INVALID_TOKEN');
});

test('any published key serves, with its id or without, and so does the secret beside them', async () => {
  const verifier = verifierOf({ jwksUrl: provider.url, jwtAudience: 'feed', jwtSecret: JWT_SECRET });
  for (const token of [rsa.sign(), edwards.sign(), old.sign(), next.sign({}), tokenOf('ann', { aud: 'feed' })])
    expect(await verifier.verify(await token)).toMatchObject({ userId: 'ann' });
  vi.setSystemTime(Date.now() + 1000);
  const invalidTokens = [stranger.sign(), stranger.sign({}), old.sign({ kid: 'unknown' }), next.sign({}, { exp: 1 })];
  for (const token of invalidTokens) {
    expect(await reasonOf(verifier, token)).toBe('INVALID_TOKEN');
    vi.setSystemTime(Date.now() + 1000);
  }
});

test('a key that is withdrawn stops serving, also for a token that is remembered', async () => {
  const verifier = verifierOf({ jwksUrl: provider.url, jwtAudience: 'feed' });
  const token = await old.sign();
  await verifier.verify(token);
  publish(next);
  vi.setSystemTime(Date.now() + 15 * 60_000);
  expect(verifier.recall(token)).toBeUndefined();
  expect(await reasonOf(verifier, token)).toBe('INVALID_TOKEN');
});

test.each([
  ['fails', (response) => response.writeHead(500).end()],
  ['hangs up', (response) => response.destroy()],
  ['has no keys in it', (response) => response.end('{}')],
])("a JWKS that %s is an outage and not the token's fault", async (_, answer) => {
  const verifier = verifierOf({ jwksUrl: provider.url, jwtAudience: 'feed' });
  provider.answer = answer;
  expect(await reasonOf(verifier, old.sign())).toBe('BACKEND_UNAVAILABLE');
  publish(old);
  vi.setSystemTime(Date.now() + 1000);
  expect(await verifier.verify(await old.sign())).toMatchObject({ userId: 'ann' });
});

test('with no secret and no JWKS, the refusal names both settings', async () => {
  const { message } = await refusalOf(verifierOf({}).verify(await tokenOf('ann')));
  expect(message).toMatch(/FEEDMESH_JWT_SECRET or FEEDMESH_JWKS_URL/);
});
