import { serveConsole, startGateway } from '../gateway/index.ts';
import { Background } from '../platform/background.ts';
import { variableOf } from '../platform/config.ts';
import { SetupError } from '../platform/errors.ts';
import { resolveListenHost } from '../platform/listen-host.ts';
import type { Logger } from '../platform/logger.ts';
import { ApiKeys } from '../platform/rpc/api-keys.ts';
import { Dispatcher } from '../platform/rpc/dispatcher.ts';
import { listenGrpc } from '../platform/rpc/grpc-server.ts';
import { listenHttp, listenMetrics } from '../platform/rpc/http-server.ts';
import type { Listener } from '../platform/rpc/listener.ts';
import type { Route } from '../platform/rpc/routes.ts';
import { exposeProcess } from '../platform/telemetry/process-metrics.ts';
import { readTlsFiles } from '../platform/tls.ts';
import { keepKey, keyFileIn } from './api-key.ts';
import { checkPeers, profilesFor, startRoles } from './roles.ts';
import { ROLES, type ServerSettings } from './settings.ts';
import { closeStores, isCluster, openStores } from './stores.ts';
import { startTracing } from './tracing.ts';

export interface Server {
  grpcPort: number;
  httpPort: number;
  metricsPort: number | undefined;
  apiKey: string;
  routes: Route[];
  stop(): Promise<void>;
}

export async function startServer(settings: ServerSettings, plainLogger: Logger): Promise<Server> {
  checkDeployment(settings);
  const tls = readTlsFiles(settings, 'tls');
  if (settings.tlsClientAuth && !(tls.cert && tls.ca))
    throw new SetupError(`${variableOf('tlsClientAuth')} needs ${variableOf('tlsCert')} and ${variableOf('tlsCa')}`);
  const profiles = profilesFor(settings);
  // At the default of 8 KiB a page is too big for the pool, and each reply costs two calls of malloc.
  Buffer.poolSize = 128 * 1024;
  const { tracer, logger } = await startTracing(settings, plainLogger);
  const background = new Background(logger);
  const stores = { ...(await openStores(settings, background)), tracer };
  const { routes, metrics, callMetrics, disconnect } = startRoles(stores, settings, profiles);
  const listeners: Listener[] = [];
  let dispatcher: Dispatcher | undefined;
  let isServing = false;
  let isStopping = false;
  const stop = async (): Promise<void> => {
    isStopping = true;
    if (isServing) await background.pause(settings.shutdownDelayMs);
    dispatcher?.abandonSlowCalls();
    await Promise.all(listeners.map((listener) => listener.close()));
    await closeStores(stores);
    disconnect();
    await tracer?.close();
  };

  try {
    const apiKey = settings.apiKey || keepKey(settings.dataDir);
    const makesSecret = !isCluster(settings) && !settings.jwtSecret && !settings.jwksUrl;
    const jwtSecret = makesSecret ? keepKey(settings.dataDir, 'jwt-secret') : settings.jwtSecret;
    const keys = new ApiKeys({ ...settings, apiKey }, background);
    dispatcher = new Dispatcher({ ...settings, logger, background, callMetrics, tracer });
    exposeProcess(metrics, dispatcher);
    const gateway = {
      routes,
      dispatcher,
      rateLimits: stores.rateLimits,
      background,
      metrics,
      settings: { ...settings, jwtSecret },
    };
    const others = settings.roles.includes('gateway') ? [startGateway(gateway), serveConsole] : [];
    const host = await resolveListenHost(settings.host);
    const listening = { ...settings, host, tls, keys, isReady: () => stores.isOpen() && !isStopping };
    const grpc = await listenGrpc(routes, dispatcher, { ...listening, port: settings.grpcPort });
    listeners.push(grpc);
    const http = await listenHttp(routes, dispatcher, { ...listening, metrics, others, port: settings.httpPort });
    listeners.push(http);
    const { metricsPort } = settings;
    const scraped = metricsPort === '' ? undefined : await listenMetrics(metrics, { host, port: metricsPort });
    if (scraped) listeners.push(scraped);
    isServing = true;
    const ports = { grpcPort: grpc.port, httpPort: http.port, metricsPort: scraped?.port };
    const apiKeyFile = settings.apiKey ? undefined : keyFileIn(settings.dataDir);
    const jwtSecretFile = makesSecret ? keyFileIn(settings.dataDir, 'jwt-secret') : undefined;
    logger.info({ ...ports, roles: settings.roles, apiKeyFile, jwtSecretFile }, 'listening');
    return { ...ports, apiKey, routes, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function checkDeployment(settings: ServerSettings): void {
  if (!isCluster(settings)) {
    if (ROLES.every((role) => settings.roles.includes(role))) return;
    throw new SetupError(`${variableOf('roles')} needs a cluster: the embedded deployment runs every role`);
  }
  if (settings.apiKey === '') throw new SetupError(`${variableOf('apiKey')} must be set in a cluster`);
  checkPeers(settings);
}
