export { serveConsole } from './console.ts';
export { startGateway } from './gateway.ts';
export { createEmbeddedRateLimits } from './rate-limits/embedded.ts';
export type { RateLimits } from './rate-limits/rate-limits.ts';
export { createRedisRateLimits } from './rate-limits/redis.ts';
export { signToken } from './tokens.ts';
