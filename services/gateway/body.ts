import type { IncomingMessage } from 'node:http';
import type { JsonObject, JsonValue } from '@bufbuild/protobuf';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import { NO_BYTES } from '../platform/bytes.ts';
import { Failure, malformed } from '../platform/errors.ts';
import { createBodyTimeoutError } from '../platform/rpc/request-bodies.ts';
import { HttpFailure } from './problem.ts';
import type { RequestQuota } from './user-limits.ts';

export type BodyLimits = Record<'maxRequestBytes' | 'slowReaderMs', number>;

// The default decoder would store bad bytes as U+FFFD.
const utf8 = new TextDecoder('utf-8', { fatal: true });

export function isJsonObject(value: JsonValue | undefined): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export async function readJsonBody(
  request: IncomingMessage,
  limits: BodyLimits,
  quota: RequestQuota,
): Promise<JsonObject> {
  const bytes = await readBytes(request, limits, quota);
  if (bytes.length === 0) return {};
  const { 'content-type': type = '', 'content-encoding': encoding = 'identity' } = request.headers;
  if (!/^application\/json *(;|$)/i.test(type) || encoding !== 'identity')
    throw new HttpFailure(malformed('body', 'send "content-type: application/json", uncompressed'), 415);
  let body: JsonValue;
  try {
    body = JSON.parse(utf8.decode(bytes));
  } catch (error) {
    throw malformed('body', error instanceof SyntaxError ? error.message : 'it is not UTF-8');
  }
  if (!isJsonObject(body)) throw malformed('body', 'it must be a JSON object');
  return body;
}

/**
 * The whole body must arrive within `slowReaderMs`. The rest of a rejected body is read and discarded, so that its
 * sender receives the response.
 */
function readBytes(
  request: IncomingMessage,
  { maxRequestBytes, slowReaderMs }: BodyLimits,
  quota: RequestQuota,
): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    // One buffer, because a list of one-byte chunks would use about 100 times the counted memory.
    let buffer = NO_BYTES;
    let size = 0;
    const fail = (error: unknown): void => {
      clearTimeout(timer);
      buffer = NO_BYTES;
      // Synchronously, so that the chunks of other requests in this turn are not rejected too.
      quota.releaseBody();
      request.off('data', appendChunk).resume();
      reject(error);
    };
    const failAsTruncated = (): void => fail(malformed('body', 'it was cut short'));
    const failAsTimedOut = (): void =>
      fail(new HttpFailure(createBodyTimeoutError('the body did not arrive', slowReaderMs), 408));
    const appendChunk = (chunk: Buffer): void => {
      const newSize = size + chunk.length;
      try {
        if (newSize > maxRequestBytes) throw createTooLargeError(maxRequestBytes);
        quota.reserveBody(chunk.length);
        if (newSize > buffer.length) buffer = Buffer.concat([buffer], Math.min(2 * newSize, maxRequestBytes));
        size += chunk.copy(buffer, size);
      } catch (error) {
        fail(error);
      }
    };
    const timer = setTimeout(failAsTimedOut, slowReaderMs).unref();
    if (request.destroyed) return failAsTruncated();
    if (Number(request.headers['content-length']) > maxRequestBytes) return fail(createTooLargeError(maxRequestBytes));
    request.on('data', appendChunk).on('error', failAsTruncated);
    request.on('end', () => {
      clearTimeout(timer);
      resolve(buffer.subarray(0, size));
    });
  });
}

function createTooLargeError(maxBytes: number): HttpFailure {
  return new HttpFailure(new Failure(ErrorReason.FIELD_TOO_LARGE, `the limit for a body is ${maxBytes} bytes`), 413);
}
