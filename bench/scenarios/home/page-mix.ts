import { fromBinary } from '@bufbuild/protobuf';
import type { Item } from '../../../gen/feedmesh/v1/post_pb.ts';
import { TimelineService } from '../../../gen/feedmesh/v1/timeline_pb.ts';
import type { Account } from '../../data/graph.ts';
import { createNaiveFeed } from '../../data/naive-feed.ts';
import type { Random } from '../../data/random.ts';
import { DECODE_INTERVAL } from '../../load/first-pages.ts';
import type { EncodedCall, GrpcClient } from '../../load/grpc.ts';
import { checkPageShape, nextTokenOf } from '../../load/page-shape.ts';
import type { Bench } from '../../setup/bench.ts';
import { PAGE_SIZE } from '../../sizes.ts';

export const DEEPEST_PAGE = 3;
const LATER_SHARE = 0.2;
/** Of those who read a second page. */
const THIRD_PAGE_SHARE = 1 / 3;
const { getHomeTimeline } = TimelineService.method;

interface Visit {
  reader: Account;
  call: EncodedCall;
  /** How many pages will follow this one. */
  further: number;
  previous?: Buffer;
}

/** `previous` is the page before, if there was one. */
export type SampleCheck = (reader: Account, items: Item[], sentAt: number, previous: Item[]) => void;

/** Readers take turns to read a first page, and some go on with its token. Every page must be full. */
export class PageMix {
  pages = 0;
  laterPages = 0;
  replyBytes = 0;
  private readonly readers: (Pick<Visit, 'reader' | 'call'> & { fullPages: number })[];
  private readonly scrolling: Visit[] = [];
  private readonly random: Random;
  private visits = 0;
  private laterPagesOwed = 0;

  constructor(
    bench: Bench,
    private readonly grpc: GrpcClient,
    private readonly check: SampleCheck,
  ) {
    const feedOf = createNaiveFeed(bench.dataset.posts);
    this.random = bench.random('scrolling');
    this.readers = bench.dataset.readers.map((reader) => ({
      reader,
      call: this.encode(reader, ''),
      fullPages: Math.floor(feedOf(reader).length / PAGE_SIZE),
    }));
  }

  /** `seesStatus` costs more CPU, and tells a call that was shed from one that failed. */
  async read(seesStatus = false): Promise<void> {
    const { reader, call, further, previous } = this.scrolling.shift() ?? this.nextVisit();
    const isSample = this.pages++ % DECODE_INTERVAL === 0;
    if (previous) this.laterPages++;
    const sentAt = isSample ? performance.now() : 0;
    const page = await (isSample || seesStatus ? this.grpc.send(call) : this.grpc.sendLean(call));
    this.replyBytes += page.length;
    if (checkPageShape(getHomeTimeline.output, page, PAGE_SIZE).degraded) throw new Error('a page is degraded');
    if (isSample) this.check(reader, itemsOf(page), sentAt, previous ? itemsOf(previous) : []);
    if (further === 0) return;

    const token = nextTokenOf(getHomeTimeline.output, page);
    if (!token) throw new Error(`the feed of ${reader.id} ends too soon`);
    this.scrolling.push({ reader, call: this.encode(reader, token), further: further - 1, previous: page });
  }

  /** It depends on the count of visits alone, so every server meets the same ones. */
  private nextVisit(): Visit {
    const { reader, call, fullPages } = this.readers[this.visits++ % this.readers.length] as (typeof this.readers)[0];
    this.laterPagesOwed += LATER_SHARE / (1 - LATER_SHARE);
    let further = 0;
    if (this.laterPagesOwed >= 1)
      further = Math.min(fullPages, this.random() < THIRD_PAGE_SHARE ? DEEPEST_PAGE : 2) - 1;
    this.laterPagesOwed -= further;
    return { reader, call, further, previous: undefined };
  }

  private encode({ id }: Account, pageToken: string): EncodedCall {
    return this.grpc.encode(getHomeTimeline, { userId: id, pageSize: PAGE_SIZE, pageToken });
  }
}

function itemsOf(page: Buffer): Item[] {
  return fromBinary(getHomeTimeline.output, page).items;
}
