// A recommender that puts the editors' picks first. Copy it, and replace `recommend`.
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { connectNodeAdapter } from '@connectrpc/connect-node';
import { RecommenderService, type RecommendRequest } from '../../gen/feedmesh/v1/recommender_pb.ts';

const HOST = '127.0.0.1';
const port = Number(process.env.RECOMMENDER_PORT || 50061);
const picksFile = process.env.RECOMMENDER_PICKS || 'examples/recommender/picks.txt';

async function readPicks(): Promise<string[]> {
  const lines = (await readFile(picksFile, 'utf8')).split('\n').map((line) => line.trim());
  return lines.filter((line) => line !== '' && !line.startsWith('#'));
}

/** There is no need to filter: Feedmesh drops what is unknown, what the reader may not see and what the walk has shown. */
async function recommend({ limit }: RecommendRequest): Promise<{ postIds: string[] }> {
  // Read for each call, so that an edit shows on the next page.
  return { postIds: (await readPicks()).slice(0, limit) };
}

// A wrong path should stop the start, not degrade every page.
await readPicks();

const server = createServer(
  connectNodeAdapter({ routes: (router) => router.service(RecommenderService, { recommend }) }),
);
server.listen(port, HOST, () => console.log(`listening on http://${HOST}:${(server.address() as AddressInfo).port}`));
