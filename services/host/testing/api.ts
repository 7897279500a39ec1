import { AdminService } from '../../../gen/feedmesh/v1/admin_pb.ts';
import { GraphService } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { InteractionService } from '../../../gen/feedmesh/v1/interaction_pb.ts';
import { NotificationService } from '../../../gen/feedmesh/v1/notification_pb.ts';
import { PublishService } from '../../../gen/feedmesh/v1/publish_pb.ts';
import { RankingService } from '../../../gen/feedmesh/v1/ranking_pb.ts';
import { TimelineService } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import { createLocalClient } from '../../platform/rpc/local-client.ts';
import { createServiceClient } from './transports.ts';

const MAX_PAGES = 5000;

/** The public clients, and shorthands for what tests do all the time. */
function createApi(clientOf) {
  const publish = clientOf(PublishService);
  const graph = clientOf(GraphService);
  const interaction = clientOf(InteractionService);
  const { getHomeTimeline, ...otherTimelines } = clientOf(TimelineService);
  // Whether an empty feed has a board to fall back on depends on what other tests did, so only those that ask get it.
  const timeline = {
    ...otherTimelines,
    getHomeTimeline: (request, options?) => getHomeTimeline({ disableFallback: true, ...request }, options),
  };
  const admin = clientOf(AdminService);
  const api = {
    publish,
    graph,
    interaction,
    timeline,
    homeOrFallback: getHomeTimeline,
    ranking: clientOf(RankingService),
    notification: clientOf(NotificationService),
    admin,
    follow: (userId, targetId) => graph.follow({ userId, targetId }),
    unfollow: (userId, targetId) => graph.unfollow({ userId, targetId }),
    /** Returns the post's id. */
    post: async (authorId, fields = {}) => (await publish.createPost({ authorId, text: 'text', ...fields })).post.id,
    /** Returns the ids, newest first. */
    async postMany(authorId, count) {
      const ids = [];
      while (ids.length < count) ids.unshift(await api.post(authorId));
      return ids;
    },
    settle: () => admin.waitForDelivery({}),
    firstPage: async (userId, pageSize = 20) => idsOf(await timeline.getHomeTimeline({ userId, pageSize })),
    /** The ids of a whole home timeline, or with a newer token of a whole poll. */
    walk: async (userId, pageSize = 20, pageToken = '') =>
      (await walkPages((token) => timeline.getHomeTimeline({ userId, pageSize, pageToken: token }), pageToken)).flatMap(
        idsOf,
      ),
  };
  return api;
}

export const idsOf = (page) => page.items.map(({ post }) => post.id);

export async function walkPages(getPage, firstToken = '') {
  const pages = [await getPage(firstToken)];
  while (pages.at(-1).nextPageToken) {
    if (pages.length > MAX_PAGES) throw new Error('the walk does not end');
    pages.push(await getPage(pages.at(-1).nextPageToken));
  }
  return pages;
}

export const localApi = (routes) => createApi((service) => createLocalClient(service, routes));

/** `portOf` picks the gRPC port for a service. */
export function grpcApi(portOf) {
  return createApi((service) => createServiceClient('gRPC', { grpcPort: portOf(service) }, service));
}
