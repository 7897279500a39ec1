import {
  Delivery,
  type ExplainRequest,
  type ExplainResponse,
  Verdict,
} from '../../../gen/feedmesh/v1/operations_pb.ts';
import type { ViewerContext } from '../../hydration/accounts.ts';
import { loadPostsById } from '../../hydration/load-posts.ts';
import { loadRepostKeys, selectEntries } from '../../hydration/select-entries.ts';
import { checkId } from '../../model/fields.ts';
import { firstKeyAt, type Key, timeOf, unpackKeys } from '../../model/key.ts';
import { checkNotErased, verdictOn } from '../../model/visibility.ts';
import { getBasis } from '../coverage.ts';
import type { InboxReader, Snapshot } from '../inbox-reader.ts';
import type { PersistentTier } from '../persistent-tier.ts';
import type { Rollout } from './rollout.ts';

/** More than one reader gets in a millisecond. */
const ROWS_AROUND = 1000;

const VERDICTS: Record<Verdict, string> = {
  [Verdict.UNSPECIFIED]: '',
  [Verdict.SHOWN]: 'The post is in the feed.',
  [Verdict.NO_SUCH_POST]: 'There is no such post, or it was deleted.',
  [Verdict.NOT_FOLLOWED]: 'The reader follows neither its author nor anyone whose repost of it they may see.',
  [Verdict.AUTHOR_SUSPENDED]: 'Its author is suspended.',
  [Verdict.AUTHOR_ERASED]: 'Its author was erased.',
  [Verdict.IN_REVIEW]: 'The post is in review.',
  [Verdict.HIDDEN]: 'A moderator hid the post.',
  [Verdict.BLOCKED]: 'The reader blocks its author, or is blocked by them.',
  [Verdict.MUTED]: 'The reader mutes its author.',
  [Verdict.PRIVATE_ACCOUNT]: 'Its author has a private account, which the reader does not follow.',
  [Verdict.FOLLOWERS_ONLY]: 'The post is for followers, and the reader is none.',
  [Verdict.PRIVATE_POST]: 'The post is for its author alone.',
  [Verdict.READER_SUSPENDED]: 'The post is not public, and the reader is suspended.',
};

const DELIVERIES: Record<Delivery, string> = {
  [Delivery.UNSPECIFIED]: '',
  [Delivery.INBOX]: " It was pushed, and is in the reader's inbox.",
  [Delivery.TIMELINE]: " It was pushed, and is in the reader's persistent timeline but not in an inbox.",
  [Delivery.QUEUED]: ' Its delivery is still queued, so reads merge it in.',
  [Delivery.PULLED]: " Its author is pulled, so reads merge it in from the author's outbox.",
  [Delivery.OUTBOX]: " It is in no inbox or timeline of the reader's, so reads take it from the outbox.",
  [Delivery.ROLLOUT]: ' The reader is not in the roll-out of inboxes, so their whole feed is pulled.',
  [Delivery.NO_CACHES]: ' Redis is out of reach, so the whole feed is pulled.',
};

interface Parts {
  inboxReader: InboxReader;
  persistent: PersistentTier;
  rollout: Rollout;
}

/** Goes through the same filter as a read, and builds nothing. */
export async function explain(
  parts: Parts,
  { userId, postId }: ExplainRequest,
): Promise<Omit<ExplainResponse, '$typeName'>> {
  checkId('user_id', userId);
  checkId('post_id', postId);
  const answer = (
    verdict: Verdict,
    delivery = Delivery.UNSPECIFIED,
    repostedBy = '',
  ): Omit<ExplainResponse, '$typeName'> => ({
    ...{ inFeed: verdict === Verdict.SHOWN, verdict, delivery, repostedBy },
    explanation: VERDICTS[verdict] + (repostedBy && ' A repost brought it.') + DELIVERIES[delivery],
  });
  const { read, snapshot } = await parts.inboxReader.openRead({ userId });
  const { loaders, viewer } = read;
  checkNotErased(viewer, 'user_id');
  const [post] = await loadPostsById(loaders, [postId]);
  if (!post) return answer(Verdict.NO_SUCH_POST);
  const verdict = verdictOn(viewer, post.author, post);
  if (verdict !== Verdict.SHOWN) return answer(verdict);

  const keys = [post.sortKey, ...(await loadRepostKeys(loaders, viewer, post.key))];
  const shown = (await selectEntries(read, { authorSet: viewer }, undefined, keys)).find(Boolean);
  if (!shown) return answer(Verdict.NOT_FOLLOWED);
  const { repost } = shown;
  const entry = { key: repost?.key ?? post.sortKey, authorId: (repost ?? post).authorId };
  return answer(verdict, await deliveryOf(parts, viewer, snapshot, entry), repost?.authorId);
}

async function deliveryOf(
  { persistent, rollout }: Parts,
  reader: ViewerContext,
  snapshot: Snapshot | undefined,
  { key, authorId }: { key: Key; authorId: string },
): Promise<Delivery> {
  if (!snapshot) return Delivery.NO_CACHES;
  if (!rollout.usesInbox(reader)) return Delivery.ROLLOUT;
  const { inbox, unpushed, askedAt } = snapshot;
  if (unpushed.undeliveredSince(askedAt, reader).some(({ keys }) => keys.includes(key))) return Delivery.QUEUED;
  // Before the tiers, as a build copies pulled posts into them too.
  if (unpushed.pulledAuthors(reader).some(([id, markMs]) => id === authorId && markMs >= timeOf(key)))
    return Delivery.PULLED;
  const basis = getBasis(reader, unpushed.generation);
  if (inbox?.basis === basis && unpackKeys(inbox.keys).includes(key)) return Delivery.INBOX;
  const range = { before: firstKeyAt(timeOf(key) + 1), floor: key, limit: ROWS_AROUND };
  const stored = await persistent.readBlocks(reader.id, basis, unpushed, range);
  return stored?.keys.includes(key) ? Delivery.TIMELINE : Delivery.OUTBOX;
}
