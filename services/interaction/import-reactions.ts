import { create } from '@bufbuild/protobuf';
import { type CommentRecord, CommentRecordSchema } from '../../gen/feedmesh/internal/v1/records_pb.ts';
import type { Comment } from '../../gen/feedmesh/v1/interaction_pb.ts';
import type { PostFact, Record } from '../../gen/feedmesh/v1/record_pb.ts';
import { checkId, checkOptionalId, invalidField, isId } from '../model/fields.ts';
import { type Key, keyBytes, keyFrom } from '../model/key.ts';
import { LoadTally } from '../model/load-tally.ts';
import type { ReactionKind } from '../model/reaction-kinds.ts';
import { stampOf, stampOfRecord } from '../model/source-time.ts';
import { changesToNewer } from '../platform/edges/changes.ts';
import { type Edge, REMOVED } from '../platform/edges/edge-store.ts';
import { checkCommentText, DELETED } from './comments.ts';
import type { Parts } from './parts.ts';
import { asImportedRepost, commentPair, reactionPair } from './reaction-edges.ts';

type ReactionRecord = Record & { fact: { case: ReactionKind; value: PostFact | Comment } };

export async function importReactions({ store, writer, hydrator, limits }: Parts, given: Record[]): Promise<LoadTally> {
  const records = given as ReactionRecord[];
  const commentIds = records.flatMap(({ fact }) =>
    fact.case === 'comment' && isId(fact.value.id) ? [fact.value.id] : [],
  );
  // Not from this process's caches, which a bulk load of posts bypasses.
  const postIds = [...new Set(records.map(({ fact }) => fact.value.postId))].filter(isId);
  const [keys, stored] = await Promise.all([hydrator.direct.keys.getMany(postIds), store.comments.get(commentIds)]);
  const posts = new Map(postIds.map((postId, index) => [postId, keys[index]]));
  const known = new Map(stored.flatMap((comment) => (comment ? [[comment.id, comment]] : [])));
  const comments = new Map<string, CommentRecord>();

  function commentEdge(comment: Comment, post: Key, removed: boolean): Edge {
    const { id, userId, text, parentId, createTime } = comment;
    checkId('id', id);
    checkOptionalId('parent_id', parentId);
    if (!removed) checkCommentText(text, limits.maxTextBytes);
    if (!removed && !createTime) throw invalidField('create_time', 'is required');
    const fields = {
      id,
      postKey: keyBytes(post),
      userId,
      text: removed ? '' : text,
      parentId,
      stamp: stampOf('create_time', createTime),
    };
    const first = known.get(id) ?? create(CommentRecordSchema, fields);
    if (first.userId !== userId || keyFrom(first.postKey) !== post)
      throw invalidField('id', 'is that of another comment');
    known.set(id, first);
    comments.set(id, first);
    return { ...commentPair(first), ...(removed || first.text === '' ? DELETED : { stamp: first.stamp, segment: 0 }) };
  }

  const tally = new LoadTally();
  const rows = tally.accept(records, (record): Edge => {
    const { fact, removed, time } = record;
    checkId('user_id', fact.value.userId);
    checkId('post_id', fact.value.postId);
    const post = posts.get(fact.value.postId);
    if (!post || !('key' in post)) throw invalidField('post_id', 'is not that of a stored post');
    if (fact.case === 'comment') return commentEdge(fact.value as Comment, post.key, removed);
    if (fact.case === 'repost' && !time) throw invalidField('time', 'is required for a repost');
    const stamp = stampOfRecord(record);
    const version = removed
      ? { stamp, segment: REMOVED }
      : { stamp: fact.case === 'repost' ? asImportedRepost(stamp) : stamp, segment: 0 };
    return { ...reactionPair(fact.value.userId, post.key, fact.case), ...version };
  });
  const changes = await changesToNewer(store.reactions, rows);
  await writer.write(changes, { comments: [...comments.values()], isImport: true });
  tally.count(rows.length, changes.length);
  return tally;
}
