import { CandidateSource, type Item } from '../../../gen/feedmesh/v1/post_pb.ts';
import { TimelineService } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import type { Account } from '../../data/graph.ts';
import type { Client } from '../../load/client.ts';
import { waitUntil } from '../../load/drive.ts';
import { checkSelection } from '../../load/feed-checks.ts';
import { percentile } from '../../measure/statistics.ts';
import { spreadRow } from '../../report/rows.ts';
import type { Row } from '../../report/table.ts';

/** The default of FEEDMESH_RANK_CANDIDATES. */
export const CANDIDATES = 500;
const MIN_CANDIDATES = 0.95 * CANDIDATES;
const MIN_OF_A_SOURCE = 0.05 * CANDIDATES;
const SOURCES = {
  'the home timeline': CandidateSource.HOME,
  "followees' engagements": CandidateSource.ENGAGED,
  'the board': CandidateSource.TRENDING,
};

/** A walk shows each candidate once. Throws unless there are about as many as claimed, and some from every source. */
export async function countCandidates(client: Client, readers: Account[]): Promise<Row[]> {
  const walks: Item[][] = [];
  for (const { id } of readers) {
    const items = await walkRanked(client, id);
    checkSelection(items);
    if (items.length < MIN_CANDIDATES) throw new Error(`${id} has only ${items.length} candidates`);
    walks.push(items);
  }
  const sourceRows = Object.entries(SOURCES).map(([name, source]) => {
    const countIn = (items: Item[]): number => items.filter(({ score }) => score?.source === source).length;
    const median = percentile(walks.map(countIn), 50);
    if (median < MIN_OF_A_SOURCE) throw new Error(`the median reader has only ${median} candidates from ${name}`);
    return spreadRow(`  from ${name}`, { feedmesh: walks }, countIn);
  });
  return [spreadRow(`candidates in ${walks.length} walks`, { feedmesh: walks }, ({ length }) => length), ...sourceRows];
}

async function walkRanked(client: Client, userId: string): Promise<Item[]> {
  const items: Item[] = [];
  let pageToken = '';
  do {
    // A degraded page says nothing of the candidates, so it is asked for again.
    await waitUntil(`a ranked page for ${userId}`, async () => {
      const request = { userId, pageSize: 100, pageToken, includeScores: true };
      const page = await client.call(TimelineService.method.getRankedFeed, request);
      if (page.degraded) return false;
      items.push(...page.items);
      pageToken = page.nextPageToken;
      return true;
    });
    if (items.length > 2 * CANDIDATES) throw new Error(`the ranked feed of ${userId} does not end`);
  } while (pageToken);
  return items;
}
