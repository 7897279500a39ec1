import {
  type Key,
  keyBytes,
  keyFrom,
  MAX_KEY,
  PRINT_BYTES,
  packKeys,
  printOf,
  unpackKeys,
  unpackPrints,
} from './key.ts';
import type { PageTokens } from './page-token.ts';
import { AUTHOR_GAP } from './ranking.ts';
import { toWire } from './wire.ts';

/** A walk ends after this many posts, which bounds its token. */
const MAX_SHOWN = 1000;

/**
 * A place in a ranked walk. Each page is ranked anew, and the token has the prints of what was shown, so nothing
 * repeats however scores move, and no server keeps anything for a walk.
 */
export class RankedCursor {
  private readonly shown: ReadonlySet<string>;

  private constructor(
    /** Candidates from the home timeline are below this key, so that new posts push no others out. */
    readonly before: Key,
    /** The walk goes down the board, with no ranking. */
    readonly isOnBoard: boolean,
    /** The last posts shown. */
    readonly preceding: readonly Key[],
    readonly prints: string,
  ) {
    this.shown = unpackPrints(prints);
  }

  static parse(tokens: PageTokens, token: string): RankedCursor {
    if (token === '') return new RankedCursor(MAX_KEY, false, [], '');
    const { before, isOnBoard, precedingKeys, fingerprints } = tokens.read(token, 'ranked');
    return new RankedCursor(keyFrom(before), isOnBoard, unpackKeys(precedingKeys), toWire(fingerprints));
  }

  get isFirst(): boolean {
    return this.before === MAX_KEY;
  }

  accepts(key: Key): boolean {
    return this.shown.size === 0 || !this.shown.has(printOf(key));
  }

  /** The token after a page of these posts, or none if the walk is as long as it may be. */
  tokenAfter(tokens: PageTokens, page: readonly Key[], walk: Pick<RankedCursor, 'before' | 'isOnBoard'>): string {
    const prints = this.prints + page.map(printOf).join('');
    if (prints.length >= MAX_SHOWN * PRINT_BYTES) return '';
    const precedingKeys = packKeys([...this.preceding, ...page].slice(-AUTHOR_GAP));
    const [before, fingerprints] = [keyBytes(walk.before), Buffer.from(prints, 'latin1')];
    return tokens.write({ case: 'ranked', value: { before, isOnBoard: walk.isOnBoard, precedingKeys, fingerprints } });
  }
}
