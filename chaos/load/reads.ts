import { timestampMs } from '@bufbuild/protobuf/wkt';
import { Code } from '@connectrpc/connect';
import type { Item } from '../../gen/feedmesh/v1/post_pb.ts';
import { PublishService } from '../../gen/feedmesh/v1/publish_pb.ts';
import { RankingService } from '../../gen/feedmesh/v1/ranking_pb.ts';
import { type GetHomeTimelineResponse, TimelineService } from '../../gen/feedmesh/v1/timeline_pb.ts';
import type { History, Page, Reading, Span } from '../check/history.ts';
import type { Caller, Outcome } from './caller.ts';

const POLL_PAGE_SIZE = 10;

interface Listing {
  items: Item[];
  nextPageToken?: string;
  degraded?: boolean;
}

/** Makes reads, and enters what they showed in the history. */
export class Reads {
  /** The polls that nobody is continuing just now. */
  private readonly polls = new Map<string, { reading: Reading; token: string }>();

  constructor(
    private readonly caller: Caller,
    private readonly history: History,
  ) {}

  /** Returns the items, if it reached the end and no page was degraded. */
  async walk(userId: string, pageSize: number, maxPages = Number.POSITIVE_INFINITY): Promise<Item[] | undefined> {
    const reading = this.begin({ kind: 'walk', userId });
    const items: Item[] = [];
    for (let token = ''; reading.pages.length < maxPages;) {
      const reply = await this.homePage(reading, pageSize, token);
      if (!reply) break;
      items.push(...reply.items);
      token = reply.nextPageToken;
      if (token === '') return reading.pages.some(({ degraded }) => degraded) ? undefined : items;
    }
    return undefined;
  }

  /** A user's first call reads a first page, and each later one polls from there. All go through the gateway. */
  async poll(userId: string): Promise<void> {
    const poll = this.polls.get(userId) ?? { reading: this.begin({ kind: 'poll', userId }), token: '' };
    this.polls.delete(userId);
    for (let hasMore = true; hasMore;) {
      const isFirstPage = poll.token === '';
      const reply = await this.homePage(poll.reading, POLL_PAGE_SIZE, poll.token);
      // Nothing is promised from a degraded start, nor from a degraded poll that is left unfinished.
      if (reply?.degraded && (isFirstPage || reply.nextPageToken !== '')) return;
      if (!reply) break;
      poll.token = reply.newerPageToken;
      hasMore = !isFirstPage && reply.nextPageToken !== '';
    }
    this.polls.set(userId, poll);
  }

  async getPost(userId: string, postId: string): Promise<void> {
    const outcome = await this.caller.call(PublishService.method.getPost, { viewerId: userId, postId });
    const { pages } = this.begin({ kind: 'lookup', userId, postId });
    if (outcome.reply?.item) pages.push(pageOf(outcome, { items: [outcome.reply.item] }));
    else if (outcome.refusal?.code === Code.NotFound) pages.push(pageOf(outcome, { items: [] }));
    else if (outcome.refusal) this.history.refusals.push(`GetPost ${postId}: ${outcome.refusal.message}`);
  }

  async rankedFeed(userId: string): Promise<void> {
    const outcome = await this.caller.call(TimelineService.method.getRankedFeed, { userId });
    this.enter(this.begin({ kind: 'selection', userId }), outcome);
  }

  async hotBoard(userId: string): Promise<void> {
    const outcome = await this.caller.call(RankingService.method.getHotBoard, { viewerId: userId });
    this.enter(this.begin({ kind: 'selection', userId }), outcome);
  }

  private async homePage(
    reading: Reading,
    pageSize: number,
    pageToken: string,
  ): Promise<GetHomeTimelineResponse | undefined> {
    const request = { userId: reading.userId, pageSize, pageToken, disableFallback: true };
    const viaGateway = reading.kind === 'poll';
    const outcome = await this.caller.call(TimelineService.method.getHomeTimeline, request, { viaGateway });
    this.enter(reading, outcome);
    return outcome.reply;
  }

  private begin(what: Omit<Reading, 'pages'>): Reading {
    const reading = { ...what, pages: [] };
    this.history.readings.push(reading);
    return reading;
  }

  private enter({ kind, userId, pages }: Reading, outcome: Outcome<Listing>): void {
    if (outcome.reply) pages.push(pageOf(outcome, outcome.reply));
    if (outcome.refusal) this.history.refusals.push(`a ${kind} by ${userId}: ${outcome.refusal.message}`);
  }
}

function pageOf({ start, end }: Span, { items, nextPageToken, degraded = false }: Listing): Page {
  const shown = items.map(({ post, viewer }) => ({
    postId: post?.id ?? '',
    timeMs: post?.createTime ? timestampMs(post.createTime) : 0,
    liked: viewer?.liked ?? false,
  }));
  return { start, end, items: shown, degraded, isLast: !nextPageToken };
}
