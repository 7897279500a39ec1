import { hash, webcrypto } from 'node:crypto';
import { decodeProtectedHeader, errors, type JWTPayload, type JWTVerifyGetKey, jwtVerify, SignJWT } from 'jose';
import { LRUCache } from 'lru-cache';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import { isId, MAX_ID_BYTES } from '../model/fields.ts';
import type { Background } from '../platform/background.ts';
import { variableOf } from '../platform/config.ts';
import { Failure, SetupError } from '../platform/errors.ts';
import { JwksCache } from './jwks.ts';

const SHARED = 'HS256';
const ASYMMETRIC = [
  'RS256',
  'RS384',
  'RS512',
  'PS256',
  'PS384',
  'PS512',
  'ES256',
  'ES384',
  'ES512',
  'EdDSA',
  'Ed25519',
];
/** A token outlives the removal of its key from the JWKS by this long, beside the 10 minutes that the set is kept. */
const JWKS_RECHECK_MS = 300_000;
/** For `nbf` only: a token that was made a moment ago, by a clock that is ahead. */
const CLOCK_SKEW_SECONDS = 10;
const CACHE_BYTES = 2 ** 26;
const ENTRY_BYTES = 200;
/** For this long after a token has failed against a fresh JWKS, the same token causes no further fetch. */
const REFETCH_INTERVAL_MS = 10_000;
const MAX_REFETCHED_TOKENS = 10_000;

/** An empty one is not set. */
export interface SigningSettings {
  jwtSecret: string;
  jwtIssuer: string;
  jwtAudience: string;
}
export type TokenSettings = SigningSettings & { jwksUrl: string };

export interface Session {
  userId: string;
  expiresAtMs: number;
}

export function signToken(settings: SigningSettings, userId: string, seconds: number): Promise<string> {
  return new SignJWT({ sub: userId, iss: settings.jwtIssuer || undefined, aud: settings.jwtAudience || undefined })
    .setProtectedHeader({ alg: SHARED, typ: 'JWT' })
    .setIssuedAt()
    .setExpirationTime(Math.ceil(Date.now() / 1000) + seconds)
    .sign(Buffer.from(settings.jwtSecret));
}

export function tokenExpired(): Failure {
  return invalidToken('the token has expired');
}

function invalidToken(message: string): Failure {
  return new Failure(ErrorReason.INVALID_TOKEN, message);
}

/** RFC 7519, section 4.1.3: a token whose `aud` does not name the recipient must be rejected. */
function assertAudience(aud: unknown, expectedAudience: string): void {
  const setting = variableOf('jwtAudience');
  if (!expectedAudience) {
    if (aud !== undefined) throw invalidToken(`the token has an "aud" claim, but ${setting} is not set on this server`);
  } else if (![aud].flat().includes(expectedAudience)) {
    throw invalidToken(`the token's "aud" claim must include the value of ${setting}`);
  }
}

/** Says whose a JWT is. A signature costs about as much as a page, so tokens that were found good are remembered. */
export class TokenVerifier {
  private readonly verified = new LRUCache<string, Session & { trustedUntilMs: number }>({
    maxSize: CACHE_BYTES,
    sizeCalculation: (_, token) => token.length + ENTRY_BYTES,
  });
  /** By algorithm, so that no token can have a public key taken for a secret. */
  private readonly keySources = new Map<string, JWTVerifyGetKey>();
  private readonly jwks: JwksCache | undefined;
  /** The time of the last fetch that a token caused, by the token's hash. */
  private readonly refetchTimesMs = new LRUCache<string, number>({ max: MAX_REFETCHED_TOKENS });

  constructor(
    private readonly settings: TokenSettings,
    background: Background,
  ) {
    if (settings.jwtSecret) {
      const hmac = { name: 'HMAC', hash: 'SHA-256' };
      const key = webcrypto.subtle.importKey('raw', Buffer.from(settings.jwtSecret), hmac, false, ['verify']);
      this.keySources.set(SHARED, () => key);
    }
    if (settings.jwksUrl) {
      if (!settings.jwtAudience)
        throw new SetupError(
          `${variableOf('jwksUrl')} requires ${variableOf('jwtAudience')}: set it to the "aud" of the tokens issued for Feedmesh, so that tokens for other apps are rejected`,
        );
      this.jwks = new JwksCache(settings.jwksUrl, background);
      for (const algorithm of ASYMMETRIC) this.keySources.set(algorithm, this.jwks.findKey);
    }
  }

  /** The quick way, for a token that `verify` has passed. */
  recall(token: string): Session | undefined {
    const session = this.verified.get(token);
    return session && Date.now() < session.trustedUntilMs ? session : undefined;
  }

  async verify(token: string): Promise<Session> {
    if (this.keySources.size === 0)
      throw invalidToken(
        `this server takes no tokens until ${variableOf('jwtSecret')} or ${variableOf('jwksUrl')} is set`,
      );
    if (token === '') throw invalidToken('send the user\'s token as "authorization: Bearer <JWT>"');
    const { sub, exp, aud } = await this.verifyWithRefetch(token).catch((error: Error) => {
      if (error instanceof Failure) throw error;
      if (error instanceof errors.JWTExpired) throw tokenExpired();
      throw invalidToken(`the token is not a valid JWT: ${error.message.slice(0, 200)}`);
    });
    assertAudience(aud, this.settings.jwtAudience);
    const expiresAtMs = (exp as number) * 1000;
    if (expiresAtMs <= Date.now()) throw tokenExpired();
    if (typeof sub !== 'string' || !isId(sub))
      throw invalidToken(`the token's "sub" must be a user id: a string of 1 to ${MAX_ID_BYTES} bytes`);
    const trustedUntilMs = this.settings.jwksUrl ? Math.min(expiresAtMs, Date.now() + JWKS_RECHECK_MS) : expiresAtMs;
    const session = { userId: sub, expiresAtMs, trustedUntilMs };
    // A copy, as the token is a slice that would keep its whole URL alive.
    this.verified.set(Buffer.from(token).toString(), session);
    return session;
  }

  /** If no cached key verifies the signature, the key may be new: fetches the JWKS and verifies again. */
  private async verifyWithRefetch(token: string): Promise<JWTPayload> {
    try {
      return await this.claimsOf(token);
    } catch (error) {
      const isKeyUnknown =
        error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWSSignatureVerificationFailed;
      if (!this.jwks || !isKeyUnknown || decodeProtectedHeader(token).alg === SHARED) throw error;
      const tokenHash = hash('sha256', token, 'base64');
      if (Date.now() - (this.refetchTimesMs.get(tokenHash) ?? -Infinity) < REFETCH_INTERVAL_MS) throw error;
      await this.jwks.refreshKeys();
      return this.claimsOf(token).catch((secondError: unknown) => {
        this.refetchTimesMs.set(tokenHash, Date.now());
        throw secondError;
      });
    }
  }

  private async claimsOf(token: string): Promise<JWTPayload> {
    const options = {
      algorithms: [...this.keySources.keys()],
      issuer: this.settings.jwtIssuer || undefined,
      requiredClaims: ['exp', 'sub'],
      clockTolerance: CLOCK_SKEW_SECONDS,
    };
    const findKey: JWTVerifyGetKey = (header, jws) => (this.keySources.get(header.alg) as JWTVerifyGetKey)(header, jws);
    try {
      return (await jwtVerify(token, findKey, options)).payload;
    } catch (error) {
      if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
      // A token without a key id, while keys are being rotated.
      for await (const key of error) {
        const result = await jwtVerify(token, key, options).catch((refusal: unknown) => {
          if (!(refusal instanceof errors.JWSSignatureVerificationFailed)) throw refusal;
        });
        if (result) return result.payload;
      }
      throw new errors.JWSSignatureVerificationFailed();
    }
  }
}
