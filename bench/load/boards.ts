import { timestampMs } from '@bufbuild/protobuf/wkt';
import { RankingService } from '../../gen/feedmesh/v1/ranking_pb.ts';
import type { Client } from './client.ts';
import { waitUntil } from './drive.ts';
import { waitForDelivery } from './feed-calls.ts';

const { getHotBoard } = RankingService.method;

/** Returns once the live board has every reaction so far, and throws unless it then shows `size` posts or more. */
export async function waitForBoard(client: Client, size: number): Promise<void> {
  await waitForDelivery(client);
  const deliveredMs = Date.now();
  await waitUntil('a new board', async () => {
    const { boardTime } = await client.call(getHotBoard, { pageSize: 1 });
    return boardTime !== undefined && timestampMs(boardTime) >= deliveredMs;
  });
  let posts = 0;
  let pageToken = '';
  do {
    const page = await client.call(getHotBoard, { pageSize: 100, pageToken, idsOnly: true });
    posts += page.items.length;
    pageToken = page.nextPageToken;
  } while (pageToken && posts < size);
  if (posts < size) throw new Error(`the board has ${posts} posts instead of ${size}`);
}
