import { httpUrl, integer, type Setting, text } from '../platform/config.ts';

const ORIGIN = '[a-z][a-z\\d+.-]*://[a-z\\d.:_[\\]-]+';

const perMinute = (fallback: number, what: string): Setting<number> =>
  integer(fallback, 0, 1_000_000_000, `An end user's ${what} in a minute. 0 turns the limit off.`);

/** What it takes to make an end user's token. */
export const signingSettings = {
  // One token is enough to guess a short secret offline.
  jwtSecret: text(
    '',
    /^.{32,}$/s,
    '32 characters or more',
    "The HS256 secret of end users' tokens. Embedded makes and keeps one if this and the JWKS URL are unset.",
  ),
  jwtIssuer: text('', /./, 'any text', "If set, what a token's iss must be."),
  jwtAudience: text(
    '',
    /./,
    'any text',
    "What a token's aud must include. Required with a JWKS URL. If unset, a token that has an aud is rejected.",
  ),
};

export const gatewaySettings = {
  ...signingSettings,
  jwksUrl: httpUrl("The public keys of end users' tokens, in place of the secret or beside it."),
  corsOrigins: text(
    '',
    new RegExp(`^(\\*|${ORIGIN}(, ?${ORIGIN})*)$`),
    'origins such as https://app.example, in lower case and without a path, with commas between; or *',
    'The web pages that may call the gateway.',
  ),
  routesOff: text('', /^\w+(, ?\w+)*$/, 'route names with commas between', 'Routes that the gateway does not serve.'),
  hookUrl: httpUrl('Asked before an end user adds anything, and may refuse it.'),
  hookKey: text('', /^[!-~]+$/, 'visible ASCII characters, without spaces', 'Bearer key that is sent to the hook.'),
  hookTimeoutMs: integer(2000, 10, 60_000, 'How long the hook has to answer.'),
  readsPerMinute: perMinute(3000, 'reads'),
  viewsPerMinute: perMinute(600, 'recorded views'),
  likesPerMinute: perMinute(20, 'likes'),
  postsPerMinute: perMinute(30, 'posts, edits and reposts'),
  commentsPerMinute: perMinute(30, 'comments'),
  followsPerMinute: perMinute(60, 'follows'),
  writesPerMinute: perMinute(300, 'other writes'),
  maxUserStreams: integer(20, 1, 1_000_000, "An end user's open streams in one gateway process."),
};
