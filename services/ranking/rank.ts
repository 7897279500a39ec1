import type { MessageInitShape } from '@bufbuild/protobuf';
import type { RankKeysRequest, RankKeysResponseSchema } from '../../gen/feedmesh/internal/v1/ranking_pb.ts';
import { CandidateSource } from '../../gen/feedmesh/v1/post_pb.ts';
import type { RankRequest, RankResponseSchema } from '../../gen/feedmesh/v1/ranking_pb.ts';
import type { Hydrator } from '../hydration/hydrator.ts';
import { checkId, checkIds } from '../model/fields.ts';
import { packKeys, printOf, unpackKeys, unpackPrints } from '../model/key.ts';
import { asBuffer } from '../platform/bytes.ts';
import type { Ranker } from './scoring/ranker.ts';

// One ranking, by public id for apps and by key for Timeline, which would otherwise look up 500 ids twice a page.

interface Parts {
  hydrator: Hydrator;
  ranker: Ranker;
  limits: { rankCandidates: number };
}

export async function rank(
  { hydrator, ranker, limits }: Parts,
  { userId, postIds, profile, limit, onlyGiven }: RankRequest,
): Promise<MessageInitShape<typeof RankResponseSchema>> {
  checkId('user_id', userId);
  checkIds('post_ids', postIds, limits.rankCandidates);
  const loaders = await hydrator.sync();
  const given = (await loaders.keys.getMany(postIds)).flatMap((entry) => ('key' in entry ? [entry.key] : []));
  const { candidates, explain, degraded } = await ranker.rank(loaders, {
    ...{ userId, profile, given, onlyGiven },
    givenSource: CandidateSource.GIVEN,
    limit: limit || Infinity,
    wants: () => true,
    preceding: [],
  });
  return { posts: explain().map((score, index) => ({ postId: candidates[index]?.post.id, score })), degraded };
}

export async function rankKeys(
  { hydrator, ranker }: Parts,
  request: RankKeysRequest,
): Promise<MessageInitShape<typeof RankKeysResponseSchema>> {
  const { userId, profile, limit } = request;
  const shown = unpackPrints(asBuffer(request.shown).toString('latin1'));
  const { candidates, explain, ...verdicts } = await ranker.rank(await hydrator.sync(), {
    ...{ userId, profile, limit },
    given: unpackKeys(request.keys),
    givenSource: CandidateSource.HOME,
    onlyGiven: false,
    wants: (key) => shown.size === 0 || !shown.has(printOf(key)),
    preceding: unpackKeys(request.precedingKeys),
  });
  return {
    keys: packKeys(candidates.map(({ key }) => key)),
    scores: request.includeScores ? explain() : [],
    ...verdicts,
  };
}
