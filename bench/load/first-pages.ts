import { type DescMessage, type DescMethodUnary, fromBinary, type Message } from '@bufbuild/protobuf';
import type { Item } from '../../gen/feedmesh/v1/post_pb.ts';
import { RankingService } from '../../gen/feedmesh/v1/ranking_pb.ts';
import { TimelineService } from '../../gen/feedmesh/v1/timeline_pb.ts';
import type { Account } from '../data/graph.ts';
import { PAGE_SIZE } from '../sizes.ts';
import { range, runAll, waitUntil } from './drive.ts';
import { COLD_CONCURRENCY } from './feed-calls.ts';
import { checkItems, checkSelection } from './feed-checks.ts';
import type { EncodedCall, GrpcClient } from './grpc.ts';
import { checkPageShape } from './page-shape.ts';

/** A prime, so that each pass over the readers decodes other readers' pages. */
export const DECODE_INTERVAL = 499;
const WARM_PASSES = { least: 2, most: 4 };
/** A server that has just started runs slow code for a while, however few its readers. */
const MIN_READS_A_PASS = 300;
const WARM_DEGRADED_SHARE = 0.05;
const METHODS = {
  home: TimelineService.method.getHomeTimeline,
  ranked: TimelineService.method.getRankedFeed,
  board: RankingService.method.getHotBoard,
};

export type Surface = keyof typeof METHODS;
export type PageCheck = (items: Item[], degraded: boolean) => void;

/** Readers who take turns to read the first page of one surface. Every page must be full. */
export class FirstPages {
  private readonly calls: EncodedCall[];
  private turn = 0;

  constructor(
    private readonly grpc: GrpcClient,
    private readonly surface: Surface,
    private readonly readers: Account[],
  ) {
    const method: DescMethodUnary = METHODS[surface];
    const readerField = surface === 'board' ? 'viewerId' : 'userId';
    this.calls = readers.map(({ id }) => grpc.encode(method, { [readerField]: id, pageSize: PAGE_SIZE }));
  }

  /** Returns whether the page was degraded, which only a ranked one may be. With `check`, it is always decoded. */
  async read(check?: PageCheck): Promise<boolean> {
    const turn = this.turn++;
    const place = turn % this.readers.length;
    const schema: DescMessage = METHODS[this.surface].output;
    const page = await this.grpc.send(this.calls[place] as EncodedCall);
    const { degraded } = checkPageShape(schema, page, PAGE_SIZE);
    if (degraded && this.surface !== 'ranked') throw new Error(`a ${this.surface} page is degraded`);
    if (!check && turn % DECODE_INTERVAL !== 0) return degraded;

    const { items } = fromBinary(schema, page) as Message & { items: Item[] };
    if (this.surface === 'home') checkItems(this.readers[place] as Account, items);
    else checkSelection(items);
    check?.(items, degraded);
    return degraded;
  }

  /** In several passes, as a ranking that is late or meets an open breaker leaves its reader partly cold. */
  async warm(): Promise<void> {
    const reads = range(Math.max(this.readers.length, MIN_READS_A_PASS));
    for (let pass = 1; pass <= WARM_PASSES.most; pass++) {
      let degraded = 0;
      await runAll(reads, COLD_CONCURRENCY, async () => {
        if (await this.read()) degraded++;
      });
      await this.waitUntilWhole();
      if (pass >= WARM_PASSES.least && degraded <= WARM_DEGRADED_SHARE * reads.length) return;
    }
  }

  waitUntilWhole(check?: PageCheck): Promise<void> {
    return waitUntil('a page that is not degraded', async () => !(await this.read(check)));
  }
}
