import type { GetListTimelineRequest, GetUserTimelineRequest } from '../../gen/feedmesh/v1/timeline_pb.ts';
import { AuthorSet } from '../hydration/accounts.ts';
import { loadOne } from '../hydration/define-loader.ts';
import type { Hydrator, ReadContext } from '../hydration/hydrator.ts';
import { getListKey } from '../hydration/loaders.ts';
import { NO_IDS } from '../hydration/packed-ids.ts';
import { encodeTokenFields, presentItems } from '../hydration/present.ts';
import { readPage } from '../hydration/read-page.ts';
import type { Scope } from '../hydration/select-entries.ts';
import type { PublishClient } from '../hydration/service-clients.ts';
import { type FeedQuery, parseFeedQuery } from '../model/feed-query.ts';
import { checkId, checkOptionalId, listNotFound } from '../model/fields.ts';
import { MAX_KEY } from '../model/key.ts';
import type { PagingOptions } from '../model/page-token.ts';
import type { Range, Slice } from '../model/slice.ts';
import { maySee, PROFILE } from '../model/visibility.ts';
import type { Lane } from '../platform/limits/lane.ts';
import { pull } from './pull.ts';

// Timelines of a few authors, which are always pulled.

interface Parts extends PagingOptions {
  hydrator: Hydrator;
  publish: PublishClient;
  lane: Lane;
}

export async function getUserTimeline(parts: Parts, request: GetUserTimelineRequest): Promise<Uint8Array> {
  const { viewerId, authorId } = request;
  checkOptionalId('viewer_id', viewerId);
  checkId('author_id', authorId);
  const query = parseFeedQuery(request, parts, 'user', viewerId, authorId);
  const read = await parts.hydrator.openRead(viewerId);
  // Not even a page token may tell of the posts of an account that the viewer may not see.
  const isOpen = maySee(read.viewer, await loadOne(read.loaders.accounts, authorId), PROFILE, true);
  return pullPage(parts, read, query, { authorSet: new AuthorSet(isOpen ? authorId : '', NO_IDS), namedId: authorId });
}

export async function getListTimeline(parts: Parts, request: GetListTimelineRequest): Promise<Uint8Array> {
  const { userId, listId } = request;
  checkId('user_id', userId);
  checkId('list_id', listId);
  const query = parseFeedQuery(request, parts, 'list', userId, listId);
  const read = await parts.hydrator.openRead(userId);
  const authorSet = await loadOne(read.loaders.lists, getListKey(userId, listId));
  if (!(authorSet instanceof AuthorSet)) throw listNotFound();
  return pullPage(parts, read, query, { authorSet });
}

async function pullPage(
  { publish, lane }: Parts,
  read: ReadContext,
  query: FeedQuery,
  scope: Scope,
): Promise<Uint8Array> {
  const authors = scope.authorSet.getAuthorIds();
  const readRange = (range: Range): Promise<Slice> => {
    const pullRange = (): Promise<Slice> => pull(publish, read.loaders, authors, [], range);
    // Cached heads serve a first page. A later page of a list may read every member's outbox, which is a cold read.
    return range.before === MAX_KEY || authors.length <= 1 ? pullRange() : lane.runForKey(read.viewer.id, pullRange);
  };
  const page = await readPage({ ...scope, read: readRange }, read, query);
  const rest = encodeTokenFields(page.nextToken, page.newerToken);
  return presentItems(read, page.posts, { idsOnly: query.idsOnly, rest });
}
