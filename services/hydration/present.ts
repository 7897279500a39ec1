import type { MessageInitShape } from '@bufbuild/protobuf';
import { ItemSchema, type ScoreSchema } from '../../gen/feedmesh/v1/post_pb.ts';
import { packKeys } from '../model/key.ts';
import { flagsIn } from '../model/own-reactions.ts';
import { REACTIONS } from '../model/reaction-kinds.ts';
import { encodeField, encodeWire, type Wire } from '../model/wire.ts';
import { isUnavailable } from '../platform/errors.ts';
import type { ReadContext } from './hydrator.ts';
import { loadCounts } from './load-posts.ts';
import type { PageItem } from './page-builder.ts';
import type { PostView } from './post-view.ts';

const VIEWER_FLAGS = REACTIONS.flatMap(({ viewerFlag }) => viewerFlag ?? []);
const FOLLOWING = 1 << VIEWER_FLAGS.length;
/** An Item with only its viewer's state, for each set of VIEWER_FLAGS and FOLLOWING. */
const STATES: Wire[] = Array.from({ length: 2 * FOLLOWING }, (_, flags) => {
  const has = (flag: number): boolean => (flags & flag) !== 0;
  const own = Object.fromEntries(VIEWER_FLAGS.map(({ field, bit }) => [field, has(bit)]));
  return encodeWire(ItemSchema, { viewer: { following: has(FOLLOWING), ...own } });
});
const COUNTS_FIELD = ItemSchema.field.counts.number;
const QUOTED_FIELD = ItemSchema.field.quoted.number;
const AUTHOR_FIELD = ItemSchema.field.author.number;
const REPOSTER_FIELD = ItemSchema.field.reposter.number;

export type ScoreInit = MessageInitShape<typeof ScoreSchema>;

export interface DegradedCount {
  degradedPages: number;
}

export interface Presentation {
  idsOnly?: boolean;
  /** One for each item, or none. */
  scores?: readonly ScoreInit[];
  /** The response's other fields. */
  rest?: Wire;
  /** For a response that can say so: the field to add in place of failing, if counts or the viewer's state are out of reach. */
  whenDegraded?: Wire;
  /** Adds that field in any case. */
  degraded?: boolean;
  /** Counts the responses that have it. */
  totals?: DegradedCount;
}

/** Every page of items has its tokens in fields 2 and 3. */
export function encodeTokenFields(next: string, newer = ''): Wire {
  return (next && encodeField(2, next)) + (newer && encodeField(3, newer));
}

/** Returns, for each post, the bits of the viewer's reactions. */
export async function loadViewerFlags(read: ReadContext, posts: readonly PostView[]): Promise<ArrayLike<number>> {
  const { loaders, viewer, viewerReactions } = read;
  const flags = posts.map(({ key }) => (viewerReactions === undefined ? undefined : flagsIn(viewerReactions, key)));
  if (!flags.includes(undefined)) return flags as number[];
  const keys = packKeys(posts.map(({ key }) => key));
  return (await loaders.interaction.loadOwnReactions({ userId: viewer.id, keys })).flags;
}

/** Encodes a response whose field 1 holds items, by copying posts that were encoded when they were published. */
export async function presentItems(
  read: ReadContext,
  items: readonly PageItem[],
  { idsOnly = false, scores, rest = '', whenDegraded, degraded, totals }: Presentation = {},
): Promise<Buffer> {
  const all = items.map(({ post }) => post);
  for (const { quoted } of items) if (quoted) all.push(quoted.post);
  let degradedField = (degraded && whenDegraded) || '';
  const degrade = (error: unknown): number[] => {
    if (!whenDegraded || !isUnavailable(error)) throw error;
    degradedField = whenDegraded;
    return all.map(() => 0);
  };
  const [flags] = await Promise.all([
    loadViewerFlags(read, all).catch(degrade),
    loadCounts(read.loaders, all).catch(degrade),
  ]);
  if (degradedField && totals) totals.degradedPages++;

  const { follows } = read.viewer;
  const profile = (field: number, { author }: PostView): Wire =>
    author?.profile && !idsOnly ? encodeField(field, author.profile) : '';
  const itemAt = (index: number, content: Wire): Wire => {
    const post = all[index] as PostView;
    const state = STATES[(flags[index] as number) | (follows.has(post.authorId) ? FOLLOWING : 0)];
    return (
      encodeField(1, content) + (encodeField(COUNTS_FIELD, post.counts ?? '') + state) + profile(AUTHOR_FIELD, post)
    );
  };
  let response = '';
  let nextQuoted = items.length;
  for (let index = 0; index < items.length; index++) {
    const { repost, content, quoted } = items[index] as PageItem;
    let item = itemAt(index, content);
    if (repost) item += repost.asRepost + profile(REPOSTER_FIELD, repost);
    if (scores?.[index]) item += encodeWire(ItemSchema, { score: scores[index] });
    if (quoted) item += encodeField(QUOTED_FIELD, itemAt(nextQuoted++, quoted.content));
    response += encodeField(1, item);
  }
  return Buffer.from(response + rest + degradedField, 'latin1');
}
