// Pure data, which the client imports too: nothing here may need Node.
import type { DescField, DescMethod, Message, MessageShape } from '@bufbuild/protobuf';
import { GraphService } from '../../gen/feedmesh/v1/graph_pb.ts';
import { InteractionService } from '../../gen/feedmesh/v1/interaction_pb.ts';
import { NotificationService } from '../../gen/feedmesh/v1/notification_pb.ts';
import { MediaSchema } from '../../gen/feedmesh/v1/post_pb.ts';
import { PublishService } from '../../gen/feedmesh/v1/publish_pb.ts';
import { RankingService } from '../../gen/feedmesh/v1/ranking_pb.ts';
import { TimelineFilterSchema, TimelineService } from '../../gen/feedmesh/v1/timeline_pb.ts';

export type Verb = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
export type LimitClass = 'reads' | 'views' | 'likes' | 'posts' | 'comments' | 'follows' | 'writes';

/** Fields go by their local (camelCase) names. */
export interface GatewayRoute<Field extends string = string> {
  /** The method's local name. Each method has one route at most. */
  name: string;
  verb: Verb;
  /** A placeholder is a field's snake_case name, unless it is in `params`. */
  path: string;
  params?: Readonly<Record<string, Field>>;
  method: DescMethod;
  /** The field that is set to the token's `sub`. */
  actor?: Field;
  /** For a call without an actor: the field that names an account, which must be one that the user may see. */
  about?: Field;
  /** All that an end user may give, the path's fields included. A new field is closed until it is listed. */
  accepts: readonly Field[];
  limit: LimitClass;
  /** The app's hook is asked first. Removing something, or protecting oneself, never depends on it. */
  adds?: true;
}

type FieldOf<Method extends DescMethod> = Exclude<keyof MessageShape<Method['input']>, keyof Message> & string;

function route<
  const Name extends string,
  Methods extends Record<Name, DescMethod>,
  const Rules extends Omit<GatewayRoute<FieldOf<Methods[Name]>>, 'name' | 'verb' | 'path' | 'method'>,
>(
  verb: Verb,
  path: string,
  service: { method: Methods },
  name: Name,
  rules: Rules,
): Rules & { name: Name; verb: Verb; path: string; method: Methods[Name] } {
  return { ...rules, name, verb, path, method: service.method[name] };
}

const PAGE = ['pageSize', 'pageToken'] as const;
const ITEMS = [...PAGE, 'idsOnly'] as const;
const CONTENT = ['kind', 'text', 'media', 'visibility'] as const;
const ownListing = { actor: 'userId', accepts: PAGE, limit: 'reads' } as const;
const viewedListing = { actor: 'viewerId', accepts: ['userId', ...PAGE], limit: 'reads' } as const;
const aboutUser = { about: 'userId', accepts: ['userId'], limit: 'reads' } as const;
const onPost = { params: { id: 'postId' }, actor: 'userId', accepts: ['postId'], limit: 'writes' } as const;
const viewingPost = { ...onPost, actor: 'viewerId', limit: 'reads' } as const;
const onUser = { params: { user_id: 'targetId' }, actor: 'userId', accepts: ['targetId'], limit: 'writes' } as const;
const onFollower = { ...onUser, params: { user_id: 'followerId' }, accepts: ['followerId'] } as const;
const onList = { params: { id: 'listId' }, actor: 'userId', accepts: ['listId'], limit: 'writes' } as const;
const onMember = { ...onList, params: { id: 'listId', user_id: 'memberId' }, accepts: ['listId', 'memberId'] } as const;

// biome-ignore format: a table
export const GATEWAY_ROUTES = [
  route('GET', '/v1/timeline/home', TimelineService, 'getHomeTimeline',
    { ...ownListing, accepts: [...ITEMS, 'filter', 'disableFallback'] }),
  route('GET', '/v1/timeline/home/stream', TimelineService, 'watchHomeTimeline',
    { ...ownListing, accepts: ['resumeToken', 'idsOnly', 'filter'] }),
  route('GET', '/v1/timeline/ranked', TimelineService, 'getRankedFeed',
    { ...ownListing, accepts: [...ITEMS, 'profile', 'markSeen'] }),
  route('GET', '/v1/timeline/hot', RankingService, 'getHotBoard',
    { ...viewedListing, accepts: [...ITEMS, 'period', 'time'] }),

  route('POST', '/v1/posts', PublishService, 'createPost',
    { actor: 'authorId', accepts: [...CONTENT, 'requestId', 'quotedPostId', 'mentionedUserIds'], limit: 'posts', adds: true }),
  route('GET', '/v1/posts', PublishService, 'batchGetPosts', { actor: 'viewerId', accepts: ['postIds', 'allowPartial'], limit: 'reads' }),
  route('GET', '/v1/posts/{id}', PublishService, 'getPost', viewingPost),
  route('PATCH', '/v1/posts/{id}', PublishService, 'updatePost',
    { ...onPost, actor: 'authorId', accepts: ['postId', 'updateMask', ...CONTENT], limit: 'posts', adds: true }),
  route('DELETE', '/v1/posts/{id}', PublishService, 'deletePost', { ...onPost, actor: 'authorId' }),
  route('PUT', '/v1/posts/{id}/repost', PublishService, 'repost', { ...onPost, limit: 'posts', adds: true }),
  route('DELETE', '/v1/posts/{id}/repost', PublishService, 'undoRepost', onPost),
  route('PUT', '/v1/posts/{id}/like', InteractionService, 'like', { ...onPost, limit: 'likes', adds: true }),
  route('DELETE', '/v1/posts/{id}/like', InteractionService, 'unlike', onPost),
  route('GET', '/v1/posts/{id}/likers', InteractionService, 'listLikers', { ...viewingPost, accepts: ['postId', ...PAGE] }),
  route('PUT', '/v1/posts/{id}/bookmark', InteractionService, 'bookmark', { ...onPost, adds: true }),
  route('DELETE', '/v1/posts/{id}/bookmark', InteractionService, 'unbookmark', onPost),
  route('GET', '/v1/bookmarks', InteractionService, 'listBookmarks', ownListing),
  route('PUT', '/v1/posts/{id}/view', InteractionService, 'recordView',
    { ...onPost, accepts: ['postId', 'completed'], limit: 'views', adds: true }),
  route('POST', '/v1/posts/{id}/comments', InteractionService, 'createComment',
    { ...onPost, accepts: ['postId', 'text', 'requestId', 'parentId'], limit: 'comments', adds: true }),
  route('GET', '/v1/posts/{id}/comments', InteractionService, 'listComments',
    { ...viewingPost, accepts: ['postId', ...PAGE, 'parentId', 'excludeReplies'] }),
  route('DELETE', '/v1/comments/{id}', InteractionService, 'deleteComment',
    { params: { id: 'commentId' }, actor: 'userId', accepts: ['commentId'], limit: 'writes' }),

  route('GET', '/v1/users/{user_id}', GraphService, 'getAccount', aboutUser),
  route('GET', '/v1/users/{user_id}/counts', GraphService, 'getFollowCounts', aboutUser),
  route('GET', '/v1/users/{user_id}/posts', TimelineService, 'getUserTimeline',
    { ...viewedListing, params: { user_id: 'authorId' }, accepts: ['authorId', ...ITEMS, 'filter'] }),
  route('GET', '/v1/users/{user_id}/likes', InteractionService, 'listLikedPosts', viewedListing),
  route('GET', '/v1/users/{user_id}/followers', GraphService, 'listFollowers', viewedListing),
  route('GET', '/v1/users/{user_id}/following', GraphService, 'listFollowing', viewedListing),
  route('GET', '/v1/profiles', GraphService, 'batchGetProfiles', { ...viewedListing, accepts: ['userIds'] }),
  route('GET', '/v1/relationships', GraphService, 'batchGetRelationships', { ...ownListing, accepts: ['targetIds'] }),
  route('PATCH', '/v1/account', GraphService, 'updateAccount', { actor: 'userId', accepts: ['isPrivate'], limit: 'writes' }),
  route('PATCH', '/v1/profile', GraphService, 'updateProfile',
    { actor: 'userId', accepts: ['updateMask', 'name', 'avatarUri'], limit: 'writes', adds: true }),

  route('PUT', '/v1/following/{user_id}', GraphService, 'follow', { ...onUser, limit: 'follows', adds: true }),
  route('DELETE', '/v1/following/{user_id}', GraphService, 'unfollow', onUser),
  route('DELETE', '/v1/followers/{user_id}', GraphService, 'removeFollower', onFollower),
  route('GET', '/v1/follow-requests', GraphService, 'listFollowRequests', { ...ownListing, accepts: [...PAGE, 'outgoing'] }),
  route('PUT', '/v1/follow-requests/{user_id}', GraphService, 'approveFollowRequest', { ...onFollower, adds: true }),
  route('DELETE', '/v1/follow-requests/{user_id}', GraphService, 'rejectFollowRequest', onFollower),
  route('GET', '/v1/blocks', GraphService, 'listBlocked', ownListing),
  route('PUT', '/v1/blocks/{user_id}', GraphService, 'block', onUser),
  route('DELETE', '/v1/blocks/{user_id}', GraphService, 'unblock', onUser),
  route('GET', '/v1/mutes', GraphService, 'listMuted', ownListing),
  route('PUT', '/v1/mutes/{user_id}', GraphService, 'mute', onUser),
  route('DELETE', '/v1/mutes/{user_id}', GraphService, 'unmute', onUser),

  route('GET', '/v1/lists', GraphService, 'listLists', ownListing),
  route('PUT', '/v1/lists/{id}', GraphService, 'setList', { ...onList, accepts: ['listId', 'name'], adds: true }),
  route('DELETE', '/v1/lists/{id}', GraphService, 'deleteList', onList),
  route('GET', '/v1/lists/{id}/timeline', TimelineService, 'getListTimeline',
    { ...onList, accepts: ['listId', ...ITEMS, 'filter'], limit: 'reads' }),
  route('GET', '/v1/lists/{id}/members', GraphService, 'listListMembers',
    { ...onList, accepts: ['listId', ...PAGE], limit: 'reads' }),
  route('PUT', '/v1/lists/{id}/members/{user_id}', GraphService, 'addListMember', { ...onMember, adds: true }),
  route('DELETE', '/v1/lists/{id}/members/{user_id}', GraphService, 'removeListMember', onMember),

  route('GET', '/v1/notifications', NotificationService, 'listNotifications', ownListing),
  route('GET', '/v1/notifications/stream', NotificationService, 'watchNotifications',
    { ...ownListing, accepts: ['resumeToken'] }),
  route('POST', '/v1/notifications/seen', NotificationService, 'markSeen',
    { actor: 'userId', accepts: ['resumeToken'], limit: 'writes' }),
  route('POST', '/v1/notifications/read', NotificationService, 'markRead',
    { actor: 'userId', accepts: ['notificationIds', 'all', 'resumeToken'], limit: 'writes' }),
] as const;

/** The same allow-list for the messages inside requests, by type name. */
export const NESTED_ACCEPTS: Readonly<Record<string, readonly string[]>> = {
  [MediaSchema.typeName]: ['uri', 'type', 'width', 'height', 'duration', 'thumbnailUri', 'alt'],
  [TimelineFilterSchema.typeName]: ['excludeReposts', 'mediaOnly', 'kinds', 'startTime'],
};

/** The path's placeholders in order, each with the field that it stands for. */
export function pathFieldsOf({ path, params, method }: GatewayRoute): [placeholder: string, field: DescField][] {
  return [...path.matchAll(/\{(\w+)\}/g)].map(([, placeholder = '']) => [
    placeholder,
    method.input.fields.find(({ name, localName }) =>
      params?.[placeholder] ? localName === params[placeholder] : name === placeholder,
    ) as DescField,
  ]);
}

/**
 * URL parsers remove the segments `.` and `..` even if percent-encoded, so those ids take a literal comma as a prefix.
 * No other id has these forms, because `encodeURIComponent` encodes commas.
 */
export function encodePathId(id: string): string {
  return id === '.' || id === '..' ? `,${id}` : encodeURIComponent(id);
}

/** Removes the prefix that `encodePathId` adds. The result is still percent-encoded. */
export function unescapeDotSegment(segment: string): string {
  return segment === ',.' || segment === ',..' ? segment.slice(1) : segment;
}

/** If not, the fields that are not in the path are query parameters. */
export function hasBody({ verb }: GatewayRoute): boolean {
  return verb !== 'GET' && verb !== 'DELETE';
}

export function isStream({ method }: GatewayRoute): boolean {
  return method.methodKind === 'server_streaming';
}
