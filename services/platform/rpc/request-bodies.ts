import type { IncomingMessage, ServerResponse } from 'node:http';
import { ErrorReason } from '../../../gen/feedmesh/v1/error_pb.ts';
import { variableOf } from '../config.ts';
import { Failure, overloaded } from '../errors.ts';
import { within } from '../guard.ts';

/** The capacity of a `BodyBudget`, as a multiple of `maxRequestBytes`. */
const MAX_BUFFERED_BODY_COUNT = 128;
/** A body up to this size is accepted when the budget is exhausted, so that large uploads cannot block small writes. */
const SMALL_BODY_BYTES = 2 ** 14;
/** How long the rest of a rejected body is discarded. Closing at once could reset the connection before the response is read. */
const LINGER_MS = 2000;
/** How long the response to a rejected Connect call waits for the rest of the body, to keep the connection reusable. */
const DRAIN_TIMEOUT_MS = 500;

export function hasRequestBody({ headers }: IncomingMessage): boolean {
  return headers['transfer-encoding'] !== undefined || Number(headers['content-length']) > 0;
}

export function createBodyTimeoutError(problem: string, timeoutMs: number): Failure {
  const message = `${problem} within ${timeoutMs} ms (${variableOf('slowReaderMs')})`;
  return new Failure(ErrorReason.DEADLINE_EXCEEDED, message);
}

/** Closes the connection if the body is still incomplete `LINGER_MS` after the response was sent. */
export function closeIfBodyStalls(request: IncomingMessage, response: ServerResponse): void {
  response.once('finish', () => {
    if (request.complete) return;
    const { socket } = request;
    setTimeout(() => request.complete || socket.destroy(), LINGER_MS).unref();
  });
}

/** Bounds the total bytes of the request bodies that all callers of one API have buffered in this process. */
export class BodyBudget {
  private bufferedBytes = 0;
  private readonly maxBytes: number;

  constructor(maxRequestBytes: number) {
    this.maxBytes = MAX_BUFFERED_BODY_COUNT * maxRequestBytes;
  }

  /** Adds `chunkBytes` of a body that has `previousBytes` reserved. Throws, with nothing added, if they do not fit. */
  reserve(chunkBytes: number, previousBytes: number): void {
    if (this.bufferedBytes + chunkBytes > this.maxBytes && previousBytes + chunkBytes > SMALL_BODY_BYTES)
      throw overloaded(`the limit of ${this.maxBytes} bytes of buffered request bodies is reached`);
    this.bufferedBytes += chunkBytes;
  }

  release(byteCount: number): void {
    this.bufferedBytes -= byteCount;
  }
}

type Chunks = AsyncIterator<Buffer>;

/**
 * Returns the function that limits the body of a Connect call, which is read before the dispatcher counts the call. It
 * bounds the number and the bytes of incomplete bodies. `slowReaderMs` is an idle timeout here, because an import may be
 * large and its link slow.
 */
export function createBodyLimiter(
  limits: Record<'maxRequestBytes' | 'maxCalls' | 'slowReaderMs', number>,
): (request: IncomingMessage) => void {
  const { maxRequestBytes, maxCalls, slowReaderMs } = limits;
  const budget = new BodyBudget(maxRequestBytes);
  let uploadCount = 0;

  async function* readBody(request: IncomingMessage, chunks: Chunks): AsyncGenerator<Buffer, undefined> {
    if (uploadCount >= maxCalls && !request.complete) throw overloaded(`${maxCalls} request bodies are incomplete`);
    let reservedBytes = 0;
    uploadCount++;
    try {
      for (;;) {
        const result = await within(slowReaderMs, chunks.next());
        if (!result) throw createBodyTimeoutError('no body data arrived', slowReaderMs);
        if (result.done) return undefined;
        budget.reserve(result.value.length, reservedBytes);
        reservedBytes += result.value.length;
        yield result.value;
      }
    } finally {
      uploadCount--;
      budget.release(reservedBytes);
      closeIterator(chunks);
    }
  }

  // Connect's adapter creates two iterators: one for the handler, which starts it only after the key check, and one that
  // discards the unread rest before the response is sent. The second is not counted, as its caller may have no key.
  return (request) => {
    const createIterator = request.iterator.bind(request);
    let iteratorCount = 0;
    request.iterator = (options) => {
      const chunks = createIterator(options);
      if (iteratorCount++ === 0) return readBody(request, chunks);
      return request.complete ? chunks : drainBody(chunks);
    };
  };
}

/** Yields the chunks that arrive within `DRAIN_TIMEOUT_MS`. */
async function* drainBody(chunks: Chunks): AsyncGenerator<Buffer, undefined> {
  const deadline = performance.now() + DRAIN_TIMEOUT_MS;
  try {
    for (;;) {
      const remainingMs = Math.ceil(deadline - performance.now());
      const result = remainingMs > 0 ? await within(remainingMs, chunks.next()) : undefined;
      if (!result || result.done) return undefined;
      yield result.value;
    }
  } finally {
    closeIterator(chunks);
  }
}

/** Does not wait: after a timeout, `return` settles only when the connection closes. */
function closeIterator(chunks: Chunks): void {
  chunks.return?.().catch(() => {});
}
