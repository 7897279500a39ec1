import type { DescMethodServerStreaming, DescMethodUnary, DescService } from '@bufbuild/protobuf';
import { type CallOptions, type Client, makeAnyClient } from '@connectrpc/connect';
import { createConnectTransport } from '@connectrpc/connect-web';
import { AdminService } from '../gen/feedmesh/v1/admin_pb.ts';
import { GraphService } from '../gen/feedmesh/v1/graph_pb.ts';
import { InteractionService } from '../gen/feedmesh/v1/interaction_pb.ts';
import { NotificationService } from '../gen/feedmesh/v1/notification_pb.ts';
import { PublishService } from '../gen/feedmesh/v1/publish_pb.ts';
import { RankingService } from '../gen/feedmesh/v1/ranking_pb.ts';
import { TimelineService } from '../gen/feedmesh/v1/timeline_pb.ts';
import type { GATEWAY_ROUTES } from '../services/gateway/route-table.ts';
import { batchGetPosts } from './batch-posts.ts';
import { call } from './call.ts';
import { createGatewayTransport, routeOf } from './gateway/transport.ts';
import type { Link } from './link.ts';
import { type AppOptions, type BackendOptions, resolveOptions } from './options.ts';
import type { Fields } from './request.ts';
import { type WatchOptions, watch } from './watch.ts';

const APP_SERVICES = {
  publish: PublishService,
  graph: GraphService,
  interaction: InteractionService,
  timeline: TimelineService,
  ranking: RankingService,
  notification: NotificationService,
};

/** Connect's client, with streams that take WatchOptions and can be closed. */
export type ServiceClient<Service extends DescService> = {
  [Name in keyof Client<Service>]: Client<Service>[Name] extends (request: infer Request) => AsyncIterable<infer Update>
    ? (request: Request, options?: WatchOptions) => AsyncGenerator<Update, void>
    : Client<Service>[Name];
};

type AppClients = { [Name in keyof typeof APP_SERVICES]: ServiceClient<(typeof APP_SERVICES)[Name]> };
type RoutedCall = (typeof GATEWAY_ROUTES)[number]['name'];

/** Every call, for a backend that holds an API key. */
export type Feedmesh = AppClients & { admin: ServiceClient<typeof AdminService> };

/** The gateway's calls, as the user that the token names. */
export type FeedmeshApp = { [Name in keyof AppClients]: Pick<AppClients[Name], keyof AppClients[Name] & RoutedCall> };

/** A client holds no connection of its own, so it is cheap to make and needs no closing. */
export function createFeedmesh(options: BackendOptions): Feedmesh;
export function createFeedmesh(options: AppOptions): FeedmeshApp;
export function createFeedmesh(options: BackendOptions | AppOptions): object {
  const { baseUrl, fetch, ...settings } = resolveOptions(options);
  const isBackend = options.apiKey !== undefined;
  const transport = isBackend
    ? createConnectTransport({ baseUrl, fetch, useBinaryFormat: true })
    : createGatewayTransport(baseUrl, fetch);
  const link: Link = { ...settings, transport };
  const clientOf = (service: DescService): object =>
    makeAnyClient(service, (method) => {
      if (!isBackend && !routeOf(method)) return null;
      if (method === PublishService.method.batchGetPosts)
        return (fields: Fields = {}, options: CallOptions = {}) => batchGetPosts(link, fields, options);
      return (fields: Fields = {}, options: CallOptions = {}) =>
        method.methodKind === 'unary'
          ? call(link, method as DescMethodUnary, fields, options)
          : watch(link, method as DescMethodServerStreaming, fields, options);
    });
  const services = isBackend ? { ...APP_SERVICES, admin: AdminService } : APP_SERVICES;
  return Object.fromEntries(Object.entries(services).map(([name, service]) => [name, clientOf(service)]));
}
