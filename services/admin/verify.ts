import type { Finding, VerifyRequest } from '../../gen/feedmesh/v1/operations_pb.ts';
import { checkEveryoneOrOne } from '../model/fields.ts';
import { readStep } from '../model/listing.ts';
import { PageTokens } from '../model/page-token.ts';
import { NO_BYTES } from '../platform/bytes.ts';
import { joinSections, type Section } from '../platform/sections.ts';
import { BATCH_TIMEOUT, type Parts } from './parts.ts';

interface Outcome {
  findings: Finding[];
  usersChecked?: number;
  postsChecked?: number;
}

/** Checks users' feeds and follower counts, and posts' counts. With `everyone` posts come first: they name the authors. */
export async function verifyPage(
  { owners: { timeline, graph, publish, interaction }, tokenCipher }: Parts,
  { userId, everyone, repair, pageToken }: VerifyRequest,
): Promise<Partial<Outcome> & { nextPageToken: string }> {
  checkEveryoneOrOne(userId, everyone);
  const users: Section<Outcome> = async (from) => {
    const { userIds: ids, cursor } = everyone
      ? await timeline.listReaders({ cursor: from }, BATCH_TIMEOUT)
      : { userIds: [userId], cursor: NO_BYTES };
    const answers = await Promise.all(
      [timeline, graph].map((owner) => owner.verifySome({ ids, repair }, BATCH_TIMEOUT)),
    );
    return { items: [{ findings: answers.flatMap(({ findings }) => findings), usersChecked: ids.length }], cursor };
  };
  const posts: Section<Outcome> = async (from) => {
    const { records, cursor } = await publish.exportRecords({ userId, cursor: from }, BATCH_TIMEOUT);
    const livePosts = records.flatMap(({ fact, removed }) => (fact.case === 'post' && !removed ? [fact.value] : []));
    const ids = livePosts.map(({ id }) => id);
    // Timeline knows only readers. Registering the authors there lists each user once, however many posts they have.
    const authorIds = [...new Set(livePosts.map(({ authorId }) => authorId))];
    if (everyone) await timeline.registerUsers({ userIds: authorIds }, BATCH_TIMEOUT);
    const { findings } = await interaction.verifySome({ ids, repair }, BATCH_TIMEOUT);
    return { items: [{ findings, postsChecked: ids.length }], cursor };
  };
  const { items, nextPageToken } = await readStep(
    everyone ? joinSections(posts, users) : joinSections(users, posts),
    new PageTokens(tokenCipher, 'verify', userId),
    pageToken,
  );
  return { ...items[0], nextPageToken };
}
