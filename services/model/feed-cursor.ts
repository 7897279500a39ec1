import type { DescField } from '@bufbuild/protobuf';
import type { PollWatermark } from '../../gen/feedmesh/internal/v1/page_token_pb.ts';
import {
  FeedPositionSchema,
  PageTokenSchema,
  PollWatermarkSchema,
} from '../../gen/feedmesh/internal/v1/page_token_pb.ts';
import { chunks } from '../platform/collections.ts';
import {
  firstKeyAt,
  higherKey,
  isNews,
  KEY_BYTES,
  type Key,
  keyFrom,
  MAX_KEY,
  MIN_KEY,
  PRINT_BYTES,
  printOf,
  unpackKeys,
  unpackPrints,
} from './key.ts';
import { invalidToken, type PageTokens } from './page-token.ts';
import { encodeField, toWire, type Wire } from './wire.ts';

/** A post may be stored 60 s after it took its place in time, and clocks may be 10 s apart. Polls look back this far. */
const OVERLAP_MS = 70_000;
/** So that the overlap repeats nothing, a token remembers the random end of each key in it, up to this many. */
export const MAX_REMEMBERED = 1000;
const TIME_BYTES = 6;
const Field = FeedPositionSchema.field;
/** These add up to 3 KB to a token. */
const MAX_AWAITED_REPOSTS = 64;

/** What a poll starts from: everything below `floor` is old, and so are the keys with these prints. */
interface Watermark {
  floor: Key;
  prints: string;
}

/** Where a page starts, which keys it takes, and the tokens that follow it. */
export class FeedCursor {
  private readonly seen: Set<string> | undefined;
  /** By post key, the earlier repost that later ones were left out for, and the latest of those. */
  readonly awaitedReposts = new Map<Key, [awaitedKey: Key, skippedKey: Key]>();

  private constructor(
    /** The page has keys below this one. */
    readonly before: Key,
    private readonly since: Watermark | undefined,
    /** The mark for the next poll, which grows as keys go by. Later pages of a walk have none. */
    private readonly next: Watermark | undefined,
  ) {
    this.seen = since && unpackPrints(since.prints);
  }

  /** Without a token, the page has keys below `start`, or the newest. */
  static parse(tokens: PageTokens, token: string, nowMs: number, start?: Key): FeedCursor {
    const freshMark = (floor: Key): Watermark => ({
      floor: higherKey(floor, firstKeyAt(nowMs - OVERLAP_MS)),
      prints: '',
    });
    if (token === '' && start) return new FeedCursor(start, undefined, undefined);
    if (token === '') return new FeedCursor(MAX_KEY, undefined, freshMark(MIN_KEY));

    const position = tokens.read(token, 'feed', {
      mayBePlaintext: ({ before, since, next, awaitedReposts }) =>
        awaitedReposts.length === 0 && !next && before.length === (since ? 0 : KEY_BYTES),
    });
    const [since, next] = [position.since, position.next].map((watermark) => watermark && decodeWatermark(watermark));
    if (since && !next) return new FeedCursor(MAX_KEY, since, freshMark(since.floor));
    const cursor = new FeedCursor(keyFrom(position.before), since, next);
    for (const [postKey, ...repostKeys] of chunks(unpackKeys(position.awaitedReposts), 3))
      cursor.awaitedReposts.set(postKey as Key, repostKeys as [Key, Key]);
    return cursor;
  }

  /** The page has no key below this one. */
  get floor(): Key {
    return this.since?.floor ?? MIN_KEY;
  }

  get isPoll(): boolean {
    return this.since !== undefined;
  }

  accepts(key: Key): boolean {
    return !this.seen || (isNews(key) && !this.seen.has(printOf(key)));
  }

  /** Notes that the next poll must not return this key. Call it for keys in order, newest first. */
  pass(key: Key): void {
    const { next } = this;
    if (next && key >= next.floor && isNews(key) && next.prints.length < MAX_REMEMBERED * PRINT_BYTES) {
      next.prints += printOf(key);
    }
  }

  /** Without `awaitedKey`, or with one that this pagination will not return, the post is no longer awaited. */
  awaitRepost(postKey: Key, awaitedKey: Key | undefined, skippedKey: Key): void {
    const latestSkippedKey = this.awaitedReposts.get(postKey)?.[1] ?? skippedKey;
    this.awaitedReposts.delete(postKey);
    if (!awaitedKey || awaitedKey < this.floor || awaitedKey >= this.before || !this.accepts(awaitedKey)) return;
    if (this.awaitedReposts.size < MAX_AWAITED_REPOSTS)
      this.awaitedReposts.set(postKey, [awaitedKey, latestSkippedKey]);
  }

  /** On a walk's first page, recent keys below the page are not news either. Returns the floor to pass them down to. */
  unpassedFloor(position: Key): Key | undefined {
    const { next } = this;
    if (this.since || !next || next.prints.length === MAX_REMEMBERED * PRINT_BYTES) return undefined;
    return position > next.floor ? next.floor : undefined;
  }

  /**
   * `position` is the lowest key scanned, which may be hidden from the caller, or undefined if the end was reached.
   * `lastItemKey` is set if the page is full. The caller has that item, and can start at any time with `start_time`, so
   * a token that holds only this key is not encrypted.
   */
  tokensAfter(tokens: PageTokens, position: Key | undefined, lastItemKey?: Key): { next: string; newer: string } {
    const { since, next } = this;
    const encrypt = (before: Key, poll = ''): string =>
      tokens.write(
        encodePosition(
          Field.before,
          before,
          poll + encodeField(Field.awaitedReposts.number, [...this.awaitedReposts].flat(2).join('')),
        ),
      );
    if (since && next && position) {
      // Both tokens finish this poll first, so nothing is missed whichever the client uses.
      const token = encrypt(
        position,
        encodeField(Field.since.number, encodeWatermark(since)) + encodeField(Field.next.number, encodeWatermark(next)),
      );
      return { next: token, newer: token };
    }
    // A watermark holds a time and random fingerprints, but no key.
    const newer = next ? tokens.writePlaintext(encodePosition(Field.since, encodeWatermark(next))) : '';
    if (!position || !lastItemKey) return { next: position ? encrypt(position) : '', newer };
    return { next: tokens.writePlaintext(encodePosition(Field.before, lastItemKey)), newer };
  }
}

/** Returns a PageToken whose FeedPosition has `field` and `otherFields`. `toBinary` would add 3% to a page's CPU time. */
function encodePosition(field: DescField, value: Wire, otherFields = ''): Wire {
  return encodeField(PageTokenSchema.field.feed.number, encodeField(field.number, value) + otherFields);
}

function encodeWatermark({ floor, prints }: Watermark): Wire {
  const { floorTime, fingerprints } = PollWatermarkSchema.field;
  return encodeField(floorTime.number, floor.slice(0, TIME_BYTES)) + encodeField(fingerprints.number, prints);
}

function decodeWatermark({ floorTime, fingerprints }: PollWatermark): Watermark {
  if (floorTime.length !== TIME_BYTES || fingerprints.length % PRINT_BYTES !== 0) throw invalidToken();
  return { floor: keyFrom(floorTime).padEnd(KEY_BYTES, '\0'), prints: toWire(fingerprints) };
}
