import { describe, expect, test } from 'vitest';
import { Fact, History } from './history.ts';
import { checkReadings } from './readings.ts';

const NEVER = Number.POSITIVE_INFINITY;

/** R follows A, who has published p10 and p20. A post's name is its time, and a write or a page takes 5 ms. */
function story() {
  const history = new History();
  const write = (fact, value, start, end = start + 5) =>
    Object.assign(history.begin({ [fact]: value }, start), { end });
  const post = (start, end = start + 5) => {
    const id = `p${start}`;
    const timeMs = end === NEVER ? undefined : start;
    history.posts.set(id, { id, authorId: 'A', timeMs, comments: [], write: write(Fact.exists(id), true, start, end) });
  };
  write(Fact.follows('R', 'A'), true, 0);
  post(10);
  post(20);
  const check = (kind, pages, postId?) => {
    history.readings.splice(0, 1, { kind, userId: 'R', postId, pages });
    return checkReadings(history).map((violation) => violation.kind);
  };
  return { history, write, post, check };
}

function page(start, times, { liked = false, ...rest } = {}) {
  const items = times.map((timeMs) => ({ postId: `p${timeMs}`, timeMs, liked }));
  return { start, end: start + 5, items, degraded: false, isLast: true, ...rest };
}

describe('a walk', () => {
  test('must have each post once, in order, and no other', () => {
    const { check } = story();
    const first = page(100, [20], { isLast: false });
    expect(check('walk', [first, page(110, [10])])).toEqual([]);
    expect(check('walk', [first, page(110, [])])).toEqual(['missing']);
    expect(check('walk', [first, page(110, [20, 10])])).toEqual(['duplicate']);
    expect(check('walk', [page(100, [10, 20])])).toEqual(['order']);
    expect(check('walk', [page(100, [30, 20, 10])])).toEqual(['unknown']);
  });

  test('that stops early answers only for what is above its last post', () => {
    const { check } = story();
    expect(check('walk', [page(100, [20], { isLast: false })])).toEqual([]);
    expect(check('walk', [page(100, [10], { isLast: false })])).toEqual(['missing']);
  });

  test('may have or lack a post while it is being published, and must have it afterwards', () => {
    const { check, post } = story();
    post(50, 100);
    expect(check('walk', [page(30, [50, 20, 10])])).toEqual(['removed']);
    expect(check('walk', [page(99, [50, 20, 10])])).toEqual([]);
    expect(check('walk', [page(99, [20, 10])])).toEqual([]);
    expect(check('walk', [page(101, [20, 10])])).toEqual(['missing']);
  });

  test('may have or lack a post that was never acknowledged', () => {
    const { check, post } = story();
    post(50, NEVER);
    expect(check('walk', [page(900, [50, 20, 10])])).toEqual([]);
    expect(check('walk', [page(900, [20, 10])])).toEqual([]);
  });

  test('notices a post that has moved', () => {
    const { check } = story();
    const moved = page(100, [20, 10]);
    moved.items[0].timeMs = 21;
    expect(check('walk', [moved])).toEqual(['order']);
  });

  test.each([
    ['a delete', Fact.exists('p10'), false],
    ['an unfollow', Fact.follows('R', 'A'), false],
    ['a block', Fact.blocks('R', 'A'), true],
    ['being blocked', Fact.blocks('A', 'R'), true],
  ])('must not show a post after %s has returned, even if degraded', (_, fact, value) => {
    const { check, write } = story();
    write(fact, value, 50, 100);
    expect(check('walk', [page(99, [20, 10])])).toEqual([]);
    expect(check('walk', [page(99, [20])])).toEqual([]);
    expect(check('walk', [page(101, [20, 10])])).toContain('removed');
    expect(check('walk', [page(101, [10], { degraded: true })])).toEqual(['removed']);
  });

  test('may lack posts if it is degraded', () => {
    expect(story().check('walk', [page(100, [], { degraded: true })])).toEqual([]);
  });
});

test("the reader's own like is that of the last acknowledged write", () => {
  const { check, write } = story();
  const lookUp = (start, liked) => check('lookup', [page(start, [10], { liked })], 'p10');
  write(Fact.likes('R', 'p10'), true, 100);
  write(Fact.likes('R', 'p10'), true, 200, NEVER);
  write(Fact.likes('R', 'p10'), false, 300);
  expect([lookUp(50, false), lookUp(150, true), lookUp(250, true)]).toEqual([[], [], []]);
  expect([lookUp(50, true), lookUp(150, false), lookUp(250, false)].flat()).toEqual(Array(3).fill('own like'));
  // The second like was never answered, so it may yet land.
  expect([lookUp(400, true), lookUp(400, false)]).toEqual([[], []]);
});

test('a like may be absent from a degraded page, or from a post that is being deleted', () => {
  const { check, write } = story();
  write(Fact.likes('R', 'p10'), true, 50);
  write(Fact.exists('p10'), false, 102);
  expect(check('lookup', [page(90, [10])], 'p10')).toEqual(['own like']);
  expect(check('lookup', [page(100, [10])], 'p10')).toEqual([]);
  expect(check('walk', [page(90, [10], { degraded: true })])).toEqual([]);
  expect(check('walk', [page(90, [20], { degraded: true, liked: true })])).toEqual(['own like']);
});

test('a post that is asked for by id must be found, follow or no follow, until it is deleted', () => {
  const { check, write } = story();
  write(Fact.follows('R', 'A'), false, 50);
  write(Fact.exists('p10'), false, 200);
  expect(check('lookup', [page(100, [])], 'p10')).toEqual(['missing']);
  expect(check('lookup', [page(300, [])], 'p10')).toEqual([]);
  expect(check('lookup', [page(300, [10])], 'p10')).toEqual(['removed']);
});

test('a selection may lack any post, but shows no removed one', () => {
  const { check, write } = story();
  write(Fact.exists('p10'), false, 50);
  expect(check('selection', [page(100, [])])).toEqual([]);
  expect(check('selection', [page(100, [10])])).toEqual(['removed']);
});

test('polls yield each new post once, and a degraded one leaves its posts to the next', () => {
  const { check, post } = story();
  post(150);
  const first = page(100, [20], { isLast: false });
  expect(check('poll', [first, page(200, [150]), page(300, [])])).toEqual([]);
  expect(check('poll', [first, page(200, []), page(300, [150])])).toEqual(['missing']);
  expect(check('poll', [first, page(200, [150]), page(300, [150])])).toEqual(['duplicate']);
  expect(check('poll', [first, page(200, [], { degraded: true }), page(300, [150])])).toEqual([]);
  expect(check('poll', [first, page(200, [150], { degraded: true }), page(300, [150])])).toEqual([]);
});

test('a write that was withdrawn has no effect, and a refusal without cause is a violation', () => {
  const { check, write, history } = story();
  history.withdraw(write(Fact.likes('R', 'p10'), true, 50, NEVER));
  history.refusals.push('Follow: blocked');
  expect(check('lookup', [page(100, [10], { liked: true })], 'p10')).toEqual(['own like', 'refused']);
});
