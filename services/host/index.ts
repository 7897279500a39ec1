export { readKeptKey } from './api-key.ts';
export { signingSettings } from './gateway-settings.ts';
export type { Server } from './server.ts';
export { clientSettings, serverSettings, storeSettings } from './settings.ts';

// The services and their drivers are loaded on demand: a client command would spend 35 MB on them.
export const startServer: typeof import('./server.ts').startServer = async (settings, logger) =>
  (await import('./server.ts')).startServer(settings, logger);
export const migrate: typeof import('./stores.ts').migrate = async (settings) =>
  (await import('./stores.ts')).migrate(settings);
export const restore: typeof import('./stores.ts').restore = async (backup, settings) =>
  (await import('./stores.ts')).restore(backup, settings);
export const signToken: typeof import('../gateway/index.ts').signToken = async (settings, userId, seconds) =>
  (await import('../gateway/index.ts')).signToken(settings, userId, seconds);
