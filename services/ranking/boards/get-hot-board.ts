import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import type { BoardPosition } from '../../../gen/feedmesh/internal/v1/page_token_pb.ts';
import { ErrorReason } from '../../../gen/feedmesh/v1/error_pb.ts';
import { CandidateSource } from '../../../gen/feedmesh/v1/post_pb.ts';
import {
  BoardPeriod,
  type GetHotBoardRequest,
  GetHotBoardResponseSchema,
} from '../../../gen/feedmesh/v1/ranking_pb.ts';
import type { Hydrator } from '../../hydration/hydrator.ts';
import { isVisibleOnBoard, pickPosts } from '../../hydration/page-builder.ts';
import { encodeTokenFields, presentItems } from '../../hydration/present.ts';
import { toFeedItem } from '../../hydration/select-entries.ts';
import { checkOptionalId, invalidField, pageSizeOf, wholeMs } from '../../model/fields.ts';
import { PageTokens, type PagingOptions } from '../../model/page-token.ts';
import { MINUTE_MS, startOf } from '../../model/time.ts';
import { encodeWire, type Wire } from '../../model/wire.ts';
import { Failure } from '../../platform/errors.ts';
import { type Board, lastClosed, PERIOD_MS, type Shelf } from './shelf.ts';

/** A live board can be paged for this long, or until there is a newer one if that takes longer. */
const LIVE_PAGING_MS = 30 * MINUTE_MS;

interface Parts extends PagingOptions {
  hydrator: Hydrator;
  shelf: Shelf;
}

const encodedTimes = new WeakMap<Board, Wire>();

export async function getHotBoard(
  { hydrator, shelf, limits, tokenCipher }: Parts,
  request: GetHotBoardRequest,
): Promise<Uint8Array> {
  const { viewerId, pageToken, idsOnly, includeScores } = request;
  checkOptionalId('viewer_id', viewerId);
  const size = pageSizeOf(request.pageSize, limits);
  const { period, timeMs } = parseBoardName(request);
  const tokens = new PageTokens(tokenCipher, 'board', viewerId, `${period} ${timeMs}`);
  const position = pageToken ? tokens.read(pageToken, 'board', { mayBePlaintext: isValidPosition }) : undefined;

  const [read, board] = await Promise.all([
    hydrator.openRead(viewerId),
    position ? findBoardAgain(shelf, period, Number(position.timeMs)) : findBoard(shelf, period, timeMs),
  ]);
  if (!board) return presentItems(read, []);
  const options = { startIndex: position?.index, size, idsOnly };
  const { posts, indexes, nextIndex } = await pickPosts(read, board.keys, options, (post) =>
    isVisibleOnBoard(read.viewer, post) ? toFeedItem(post) : undefined,
  );
  const next =
    nextIndex && tokens.writePlaintext({ case: 'board', value: { timeMs: BigInt(board.timeMs), index: nextIndex } });
  const timeField = encodedTimes.getOrInsertComputed(board, encodeBoardTime);
  return presentItems(read, posts, {
    idsOnly,
    scores: includeScores
      ? indexes.map((index) => ({ value: board.heats[index], source: CandidateSource.TRENDING }))
      : [],
    rest: encodeTokenFields(next || '') + timeField,
  });
}

function parseBoardName(request: GetHotBoardRequest): { period: BoardPeriod; timeMs: number | undefined } {
  const { time } = request;
  const period = request.period || BoardPeriod.LIVE;
  if (!(period in BoardPeriod)) throw invalidField('period', 'must be BOARD_PERIOD_LIVE, _HOUR or _DAY');
  if (!time) return { period, timeMs: undefined };
  if (period === BoardPeriod.LIVE) throw invalidField('time', 'needs the period BOARD_PERIOD_HOUR or _DAY');
  return { period, timeMs: startOf(PERIOD_MS[period], wholeMs(time)) };
}

function isValidPosition({ timeMs }: BoardPosition): boolean {
  return timeMs >= 0 && timeMs < 1e15;
}

/** Undefined where the latest is asked for and there is none yet. */
async function findBoard(shelf: Shelf, period: BoardPeriod, timeMs: number | undefined): Promise<Board | undefined> {
  if (timeMs === undefined) {
    const { live, closedUntilMs } = await shelf.newest();
    return period === BoardPeriod.HOUR || period === BoardPeriod.DAY
      ? shelf.get(period, lastClosed(period, closedUntilMs))
      : live;
  }
  const board = await shelf.get(period, timeMs);
  if (board) return board;
  throw new Failure(
    ErrorReason.BOARD_NOT_FOUND,
    'that hour or day has no board: it is not over, or was not ranked',
    'time',
  );
}

async function findBoardAgain(shelf: Shelf, period: BoardPeriod, timeMs: number): Promise<Board> {
  const isExpired =
    period === BoardPeriod.LIVE &&
    Date.now() - timeMs > LIVE_PAGING_MS &&
    (await shelf.newest()).live?.timeMs !== timeMs;
  const board = isExpired ? undefined : await shelf.get(period, timeMs);
  if (board) return board;
  throw new Failure(
    ErrorReason.PAGE_TOKEN_EXPIRED,
    'that board has expired; start again without page_token',
    'page_token',
  );
}

function encodeBoardTime({ timeMs }: Board): Wire {
  return encodeWire(GetHotBoardResponseSchema, { boardTime: timestampFromMs(timeMs) });
}
