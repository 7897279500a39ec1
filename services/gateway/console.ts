import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { gzipSync } from 'node:zlib';
import { answerPlainly, type HttpHandler } from '../platform/rpc/http-server.ts';

const PREFIX = '/console/';
/** The build puts them there. */
const FOLDER = new URL('console-files/', import.meta.url);
/** All that is served, so no path from a request reaches the disk. */
const TYPES = new Map([
  ['index.html', 'text/html; charset=utf-8'],
  ['console.js', 'text/javascript; charset=utf-8'],
  ['console.css', 'text/css; charset=utf-8'],
  ['icon.svg', 'image/svg+xml'],
]);

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  // Avatars and media are wherever the app keeps them.
  "img-src 'self' http: https:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
];

const HEADERS = {
  'content-security-policy': POLICY.join('; '),
  'cross-origin-opener-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-cache',
  vary: 'accept-encoding',
};

interface StaticFile {
  type: string;
  plain: Buffer;
  gzipped: Buffer;
  etag: string;
}

let files: Map<string, StaticFile> | undefined;

/** The console's files, which hold no data and so need no key. The page sends the key with each of its calls. */
export const serveConsole: HttpHandler = (request, response) => {
  const [path = ''] = (request.url ?? '').split('?');
  const isEntrance = path === '/' || path === '/console';
  if (!isEntrance && !path.startsWith(PREFIX)) return false;

  if (request.method !== 'GET' && request.method !== 'HEAD')
    answerPlainly(response.setHeader('allow', 'GET, HEAD'), 405, 'use GET');
  // Relative, so that it holds behind a proxy that adds a prefix.
  else if (isEntrance) response.writeHead(302, { location: 'console/' }).end();
  else sendFile(path.slice(PREFIX.length) || 'index.html', request, response);
  return true;
};

function sendFile(name: string, { headers }: IncomingMessage, response: ServerResponse): void {
  files ??= readFiles();
  const file = files?.get(name);
  if (!file) {
    answerPlainly(response, 404, files ? 'not found' : 'the console is not built: run `npm run build`');
  } else if (headers['if-none-match'] === file.etag) {
    response.writeHead(304, { ...HEADERS, etag: file.etag }).end();
  } else {
    const body = takesGzip(headers['accept-encoding']) ? file.gzipped : file.plain;
    if (body === file.gzipped) response.setHeader('content-encoding', 'gzip');
    response.writeHead(200, { ...HEADERS, etag: file.etag, 'content-type': file.type, 'content-length': body.length });
    response.end(body);
  }
}

function takesGzip(accepted = ''): boolean {
  const [named, weight = '1'] = /\bgzip(?:\s*;\s*q=([\d.]+))?/i.exec(accepted) ?? [];
  return named !== undefined && Number(weight) > 0;
}

/** All at once, so that a later build cannot leave a process with parts of two consoles. */
function readFiles(): Map<string, StaticFile> | undefined {
  if (![...TYPES.keys()].every((name) => existsSync(new URL(name, FOLDER)))) return undefined;
  return new Map(
    [...TYPES].map(([name, type]) => {
      const plain = readFileSync(new URL(name, FOLDER));
      const etag = `W/"${createHash('sha256').update(plain).digest('base64url')}"`;
      return [name, { type, plain, gzipped: gzipSync(plain), etag }];
    }),
  );
}
