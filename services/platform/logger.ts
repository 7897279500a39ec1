import { destination, type Logger, pino } from 'pino';

export type { Logger };

/** JSON lines on standard error, which leaves standard output to commands. */
export function createLogger(level: string): Logger {
  return pino({ level, base: undefined, serializers: { err: describeError } }, destination(2));
}

/** An error's other properties may hold a query's parameters, and so users' text. */
function describeError(error: unknown): object {
  if (!(error instanceof Error)) return { message: String(error) };
  return { message: error.message, stack: error.stack, cause: error.cause && describeError(error.cause) };
}
