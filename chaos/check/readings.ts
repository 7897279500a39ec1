import { Fact, type History, type Page, type Post, type Reading, type Span } from './history.ts';
import type { Violation } from './violation.ts';

type Condition = [fact: string, value: boolean];

/** Holds every read against what the writes before and during it allow. */
export function checkReadings(history: History): Violation[] {
  return [
    ...history.readings.flatMap((reading) => new ReadingCheck(history, reading).run()),
    ...history.refusals.map((detail): Violation => ({ kind: 'refused', detail })),
  ];
}

class ReadingCheck {
  private readonly found: Violation[] = [];

  constructor(
    private readonly history: History,
    private readonly reading: Reading,
  ) {}

  run(): Violation[] {
    const { reading } = this;
    const [first] = reading.pages;
    if (!first) return [];
    for (const page of reading.pages) this.checkShown(page);
    this.checkRepeats(first);
    if (reading.kind === 'walk') this.checkWalk(reading.pages);
    if (reading.kind === 'poll') this.checkPolls(first);
    if (reading.postId && first.items.length === 0) {
      const post = this.history.posts.get(reading.postId) as Post;
      if (this.isSurelyVisible(post, first)) this.reportMissing(post, first);
    }
    return this.found;
  }

  /** A degraded page may lack posts and likes, but must show none that was removed. */
  private checkShown(page: Page): void {
    const { history, reading } = this;
    for (const { postId, timeMs, liked } of page.items) {
      const post = history.posts.get(postId);
      if (!post) {
        // Boards also hold the posts of earlier trials.
        if (reading.kind !== 'selection') this.report('unknown', page, `shows ${postId}, which nobody published`);
        continue;
      }
      const broken = this.conditionsFor(post).find(([fact, value]) => !history.mayBe(fact, value, page));
      if (broken) this.report('removed', page, `shows ${postId}, though ${this.explain(broken[0], page)}`);
      const like = Fact.likes(reading.userId, postId);
      // A delete that overlaps the read may have cleared the post's likes after the post was loaded.
      const mayBeCleared = !liked && (page.degraded || !history.is(Fact.exists(postId), true, page));
      if (!mayBeCleared && !history.mayBe(like, liked, page))
        this.report('own like', page, `is wrong: ${this.explain(like, page)}`);
      if (timeMs !== (post.timeMs ?? timeMs)) this.report('order', page, `shows ${postId} at another time`);
    }
  }

  private checkRepeats(first: Page): void {
    const { kind, pages } = this.reading;
    const seen = new Set<string>();
    for (const page of pages) {
      // A degraded poll keeps its token, so the next one has its posts again.
      const seenHere = kind === 'poll' && page.degraded ? new Set<string>() : seen;
      for (const { postId } of page.items) {
        const post = this.history.posts.get(postId);
        // To a poll, the recent posts of an author who is followed anew are news again.
        const mayReturn = kind === 'poll' && post && !this.isSurelyRelated(post, { ...page, start: first.start });
        if (seenHere.has(postId) && !mayReturn) this.report('duplicate', page, `shows ${postId} twice`);
        seenHere.add(postId);
      }
    }
  }

  private checkWalk(pages: Page[]): void {
    const items = pages.flatMap((page) => page.items);
    const last = pages.at(-1) as Page;
    const span = { start: (pages[0] as Page).start, end: last.end };
    const early = items.find((item, index) => item.timeMs > (items[index - 1] ?? item).timeMs);
    if (early) this.report('order', span, `shows ${early.postId} below an older post`);
    if (pages.some((page) => page.degraded)) return;
    const shown = new Set(items.map(({ postId }) => postId));
    const floor = floorOf(pages);
    for (const post of this.history.posts.values()) {
      const isDue = (post.timeMs ?? 0) > floor && this.isSurelyVisible(post, span);
      if (isDue && !shown.has(post.id)) this.reportMissing(post, span);
    }
  }

  /** By the end of each poll, the reader has had all that is above the first page's floor or was published after it. */
  private checkPolls(first: Page): void {
    this.checkWalk([first]);
    const floor = floorOf([first]);
    const shown = new Set(first.items.map(({ postId }) => postId));
    let poll: Page[] = [];
    for (const page of this.reading.pages.slice(1)) {
      for (const { postId } of page.items) shown.add(postId);
      poll.push(page);
      if (!page.isLast) continue;
      const span = { start: (poll[0] as Page).start, end: page.end };
      const isWhole = poll.every(({ degraded }) => !degraded);
      poll = [];
      for (const post of isWhole ? this.history.posts.values() : []) {
        const isNews = (post.timeMs ?? 0) > floor || post.write.start > first.end;
        if (!isNews || shown.has(post.id) || !this.isSurelyVisible(post, span)) continue;
        if (!this.isSurelyRelated(post, { start: first.start, end: page.end })) continue;
        this.reportMissing(post, span);
        shown.add(post.id);
      }
    }
  }

  private relationTo({ authorId }: Post): Condition[] {
    const { userId, kind } = this.reading;
    if (userId === authorId) return [];
    const unblocked: Condition[] = [
      [Fact.blocks(userId, authorId), false],
      [Fact.blocks(authorId, userId), false],
    ];
    return kind === 'walk' || kind === 'poll' ? [...unblocked, [Fact.follows(userId, authorId), true]] : unblocked;
  }

  private conditionsFor(post: Post): Condition[] {
    return [[Fact.exists(post.id), true], ...this.relationTo(post)];
  }

  private isSurelyRelated(post: Post, span: Span): boolean {
    return this.relationTo(post).every(([fact, value]) => this.history.is(fact, value, span));
  }

  private isSurelyVisible(post: Post, span: Span): boolean {
    return this.history.is(Fact.exists(post.id), true, span) && this.isSurelyRelated(post, span);
  }

  private explain(fact: string, { start }: Span): string {
    const write = this.history.writes(fact).findLast(({ end }) => end < start);
    if (!write) return `"${fact}" was never so`;
    return `"${fact}" was acknowledged as ${write.effects[fact]} ${Math.round(start - write.end)} ms before`;
  }

  private reportMissing(post: Post, span: Span): void {
    const reasons = this.conditionsFor(post).flatMap(([fact, value]) => (value ? this.explain(fact, span) : []));
    this.report('missing', span, `lacks a post by ${post.authorId}: ${reasons.join(', and ')}`);
  }

  private report(kind: Violation['kind'], { start }: Span, what: string): void {
    this.found.push({ kind, at: start, detail: `a ${this.reading.kind} by ${this.reading.userId} ${what}` });
  }
}

/** The pages answer for every post that is newer than this. Posts of the same millisecond may be on either side. */
function floorOf(pages: Page[]): number {
  if (pages.at(-1)?.isLast) return Number.NEGATIVE_INFINITY;
  return pages.flatMap(({ items }) => items).at(-1)?.timeMs ?? Number.POSITIVE_INFINITY;
}
