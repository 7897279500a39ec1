/** On this process's monotonic clock, in ms. */
export interface Span {
  start: number;
  end: number;
}

/** Something that is true or false, and false until it is written. */
export const Fact = {
  exists: (postId: string) => `${postId} exists`,
  follows: (userId: string, targetId: string) => `${userId} follows ${targetId}`,
  blocks: (userId: string, targetId: string) => `${userId} blocks ${targetId}`,
  likes: (userId: string, postId: string) => `${userId} likes ${postId}`,
  comment: (postId: string, text: string) => `${postId} has the comment ${text}`,
};

/** From its first attempt to its acknowledgement. Without one it never ends, as a failed attempt may take effect. */
export interface Write extends Span {
  effects: Record<string, boolean>;
}

export interface Post {
  id: string;
  authorId: string;
  write: Write;
  /** The place that the server gave it, known once it is acknowledged. */
  timeMs?: number;
  /** The texts of the comments sent to it, all different. */
  comments: string[];
}

export interface Shown {
  postId: string;
  timeMs: number;
  liked: boolean;
}

export interface Page extends Span {
  items: Shown[];
  degraded: boolean;
  /** It had no `next_page_token`. */
  isLast: boolean;
}

export interface Reading {
  /**
   * walk: a home timeline from its top, as far as it was read.
   * poll: a first page, and the pages of the polls that followed it.
   * selection: a ranked feed or a board, which promise no post.
   * lookup: a call that names `postId`. Its page is empty for NOT_FOUND.
   */
  kind: 'walk' | 'poll' | 'selection' | 'lookup';
  userId: string;
  postId?: string;
  pages: Page[];
}

/** The naive model: every write and every read, with when it ran. It shares no code with the product. */
export class History {
  readonly posts = new Map<string, Post>();
  readonly readings: Reading[] = [];
  /** Calls that were turned down for a reason that cannot be true. */
  readonly refusals: string[] = [];
  private readonly writesOf = new Map<string, Write[]>();

  begin(effects: Write['effects'], start: number): Write {
    const write = { effects, start, end: Number.POSITIVE_INFINITY };
    for (const fact of Object.keys(effects)) this.writesOf.set(fact, [...this.writes(fact), write]);
    return write;
  }

  /** For a write that is known to have had no effect. */
  withdraw(write: Write): void {
    for (const fact of Object.keys(write.effects)) {
      this.writesOf.set(
        fact,
        this.writes(fact).filter((other) => other !== write),
      );
    }
  }

  /** Whether the fact may have had this value at some moment of the span. */
  mayBe(fact: string, value: boolean, { start, end }: Span): boolean {
    const writes = this.writes(fact);
    const latestDone = writes.findLast((write) => write.end < start);
    if (!latestDone && !value) return true;
    const isReplaced = (write: Write): boolean => latestDone !== undefined && write.end < latestDone.start;
    return writes.some((write) => write.effects[fact] === value && write.start <= end && !isReplaced(write));
  }

  /** Whether the fact had this value all through the span. */
  is(fact: string, value: boolean, span: Span): boolean {
    return !this.mayBe(fact, !value, span);
  }

  writes(fact: string): Write[] {
    return this.writesOf.get(fact) ?? [];
  }
}
