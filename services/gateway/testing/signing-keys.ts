import { exportJWK, generateKeyPair } from 'jose';
import { tokenOf } from './http.ts';

/** `sign` returns a token for the user `ann` and the audience `feed`. */
export async function createSigningKey(alg, kid) {
  const { publicKey, privateKey } = await generateKeyPair(alg);
  const sign = (header = { kid }, claims = {}) =>
    tokenOf('ann', { aud: 'feed', ...claims }, privateKey, { alg, ...header });
  return { jwk: { ...(await exportJWK(publicKey)), kid }, sign };
}

/** Makes `provider`, from `useAppServer`, serve a JWKS with these keys. */
export function publishKeys(provider, ...keys) {
  provider.answer = (response) => response.end(JSON.stringify({ keys: keys.map(({ jwk }) => jwk) }));
}
