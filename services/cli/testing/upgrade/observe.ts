import { BoardPeriod } from '../../../../gen/feedmesh/v1/ranking_pb.ts';
import { idsOf } from '../../../host/testing/api.ts';
import { observeCommunity } from '../community.ts';

export const PENDING_READER = 'reader';

/** Resumes delivery, waits until the pending work is complete, and returns what users are shown. */
export async function observeAfterPendingWork(api) {
  await api.admin.resumeDelivery({});
  const community = await observeCommunity(api);
  const listNotifications = async (userId) =>
    (await api.notification.listNotifications({ userId, pageSize: 100 })).notifications
      .map(({ kind, postId, actors }) => `${kind} ${postId} ${actors.map((actor) => actor.userId)}`)
      .sort();
  const postIds = ['delivered', 'half-delivered', 'queued', 'interrupted', 'retracted', 'by-erased', 'pulled'];
  return {
    community,
    home: await api.walk(PENDING_READER),
    posts: (await api.publish.batchGetPosts({ viewerId: PENDING_READER, postIds })).items,
    likers: (await api.interaction.listLikers({ postId: 'delivered' })).users.map(({ userId }) => userId),
    comments: (await api.interaction.listComments({ postId: 'delivered' })).comments,
    followers: (await api.graph.listFollowers({ userId: 'writer' })).users.map(({ userId }) => userId),
    followCounts: await api.graph.getFollowCounts({ userId: 'writer' }),
    muted: (await api.graph.listMuted({ userId: PENDING_READER })).users,
    notifications: await listNotifications('writer'),
    hourBoard: idsOf(await api.ranking.getHotBoard({ period: BoardPeriod.HOUR })).sort(),
  };
}
