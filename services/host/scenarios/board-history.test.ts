// Test projects: embedded, cluster

import { describe, expect, test, vi } from 'vitest';
import { AccountStatus } from '../../../gen/feedmesh/v1/graph_pb.ts';
import { Visibility } from '../../../gen/feedmesh/v1/post_pb.ts';
import { BoardPeriod } from '../../../gen/feedmesh/v1/ranking_pb.ts';
import { Topic } from '../../model/events.ts';
import { waitForTopic } from '../../model/wait-for-topic.ts';
import { chunks } from '../../platform/collections.ts';
import { unavailable } from '../../platform/errors.ts';
import { DEPLOYMENTS } from '../testing/deployment.ts';
import { createDice } from '../testing/history/dice.ts';
import { hold } from '../testing/hold.ts';
import { CLOSE_DELAY, DAY, HOUR, hourOf, MINUTE, NaiveBoard, SECOND, useBoardWorld } from '../testing/naive-board.ts';

const SEED = 3;
const MIDNIGHT = Date.UTC(2030, 0, 2);
const START = MIDNIGHT - 2 * HOUR + MINUTE;
/** The first of an hour comes before the last hour has closed. The hour from 01:00 is left quiet. */
const ROUND_TIMES = [-2, -1, 0, 2]
  .flatMap((hours) => [5 * SECOND, 4 * MINUTE, 31 * MINUTE, 58 * MINUTE].map((ms) => MIDNIGHT + hours * HOUR + ms))
  .filter((timeMs) => timeMs > START);
const CALLS_A_BURST = 26;
const USERS = ['ann', 'bob', 'cy', 'dee'];
/** These users only react, and may be suspended between bursts. */
const SUSPENDABLE_USERS = ['eve', 'fay'];

/** Random calls, made on the product and on the model. */
function createPlayer(api, model: NaiveBoard) {
  const dice = createDice(SEED);
  const made = { like: [], repost: [], comment: [], completion: [] };
  const open = () => model.posts.filter(({ isPublic, isDeleted }) => isPublic && !isDeleted);
  const stillOpen = (kind) => made[kind].filter(({ postId }) => open().some(({ id }) => id === postId));

  const react = (kind, call) => async () => {
    const anew = { userId: dice.pick([...USERS, ...SUSPENDABLE_USERS]), postId: dice.pick(open()).id };
    const { userId, postId } = (dice.chance(0.35) && dice.pick(stillOpen(kind))) || anew;
    const id = (await call({ userId, postId })).comment?.id;
    model.add(kind, { userId, postId }, id);
    made[kind].push({ userId, postId, id });
  };
  const undo = (kind, call) => async () => {
    const { id, ...pair } = dice.pick(stillOpen(kind)) ?? {};
    if (!pair.postId) return;
    await call({ ...pair, commentId: id });
    model.remove(kind, pair, id);
  };
  async function post() {
    const authorId = dice.pick(USERS);
    model.posts.push({ id: await api.post(authorId), authorId, isPublic: true, isDeleted: false });
  }
  async function changePost() {
    const target = dice.pick(model.posts.filter(({ isDeleted }) => !isDeleted));
    const request = { authorId: target.authorId, postId: target.id };
    if (dice.chance(0.25)) {
      await api.publish.deletePost(request);
      target.isDeleted = true;
    } else {
      const visibility = target.isPublic ? dice.pick([Visibility.FOLLOWERS, Visibility.PRIVATE]) : Visibility.PUBLIC;
      await api.publish.updatePost({ ...request, visibility });
      target.isPublic = !target.isPublic;
    }
  }
  const like = react('like', api.interaction.like);
  const reactions = [
    like,
    react('repost', api.publish.repost),
    react('comment', (pair) => api.interaction.createComment({ ...pair, text: 'text' })),
    react('completion', (pair) => api.interaction.recordView({ ...pair, completed: true })),
  ];
  const undos = [
    undo('like', api.interaction.unlike),
    undo('repost', api.publish.undoRepost),
    undo('comment', api.interaction.deleteComment),
  ];
  const glance = () => api.interaction.recordView({ userId: dice.pick(USERS), postId: dice.pick(open()).id });
  const calls = [...reactions, ...reactions, ...undos, ...undos, glance, changePost];

  async function setSuspended(userId: string, isSuspended: boolean) {
    if (model.suspendedIds.has(userId) === isSuspended) return;
    await api.admin.setAccountStatus({ userId, status: isSuspended ? AccountStatus.SUSPENDED : AccountStatus.ACTIVE });
    model.suspendedIds[isSuspended ? 'add' : 'delete'](userId);
  }

  return async function burst() {
    for (const userId of SUSPENDABLE_USERS) await setSuspended(userId, false);
    await post();
    for (let count = 0; count < CALLS_A_BURST; count++) {
      while (open().length < 8) await post();
      await dice.pick(calls)();
    }
    await like();
    for (const userId of SUSPENDABLE_USERS) await setSuspended(userId, dice.chance(0.4));
  };
}

/** Records the event log's batches. Those that `isWithheld` picks seem to be appended, and are not. */
function interceptBatches({ events }) {
  const append = events.append.bind(events);
  const tap = {
    batches: [],
    isWithheld: () => false,
    isFailing: false,
    async send(batches) {
      for (const group of chunks(batches, 5)) await append(Buffer.concat(group));
    },
  };
  vi.spyOn(events, 'append').mockImplementation(async (bytes) => {
    if (tap.isFailing) throw unavailable('the event log');
    tap.batches.push(bytes);
    if (!tap.isWithheld()) await append(bytes);
  });
  return tap;
}

describe.each(DEPLOYMENTS)('a random history, %s', (kind) => {
  const world = useBoardWorld(kind, START);

  test('boards equal a naive computation across hours and days, whatever the order of events and whatever Redis loses', async () => {
    const { stores } = world;
    const model = new NaiveBoard();
    const burst = createPlayer(world.api, model);
    const tap = interceptBatches(stores);
    const refills = vi.spyOn(stores.heatSets, 'refill');
    const snapshots = [];
    const untilReported = () => waitForTopic(stores, { abandoned: false }, Topic.reactions);
    const skip = (ms) => vi.setSystemTime(Date.now() + ms);

    async function moveAndCompare(timeMs, label) {
      for (let end = hourOf(Date.now() - CLOSE_DELAY) + HOUR; end <= timeMs - CLOSE_DELAY; end += HOUR) {
        snapshots.push({ period: BoardPeriod.HOUR, timeMs: end - HOUR, made: model.snapshot(end - HOUR, HOUR) });
        if (end === MIDNIGHT)
          snapshots.push({ period: BoardPeriod.DAY, timeMs: end - 1, made: model.snapshot(end - DAY, DAY) });
      }
      await world.moveTo(timeMs);
      const where = `${label}, at ${new Date().toISOString()}`;
      expect(await world.board(), `live ${where}`).toEqual(model.live());
      for (const { made, ...name } of snapshots)
        expect(await world.board(name), `${JSON.stringify(name)} ${where}`).toEqual(model.shown(made));
    }

    const troubles = {
      async 'events that come late, reversed and twice'() {
        const from = tap.batches.length;
        tap.isWithheld = () => true;
        for (const ms of [MINUTE, 0]) {
          await burst();
          await untilReported();
          skip(ms);
        }
        tap.isWithheld = () => false;
        const late = tap.batches.slice(from).reverse();
        await tap.send([...late, ...late]);
      },
      async 'a flush among the writes'() {
        await burst();
        await world.flushRedis();
        await burst();
      },
      async 'every event so far, again'() {
        await burst();
        await world.api.settle();
        await tap.send(tap.batches.toReversed());
      },
      async 'a flush in the middle of a refill'() {
        await burst();
        await world.api.settle();
        await world.flushRedis();
        const refill = hold(stores.heatSets, 'apply', { at: 'after', when: (credits) => credits.length > 0 });
        skip(SECOND);
        await refill.reached;
        await world.flushRedis();
        await burst();
        await world.api.settle();
        refill.release();
        await world.untilMade();
      },
      async 'writers that cannot append their events'() {
        tap.isFailing = true;
        await burst();
        tap.isFailing = false;
        // Old enough for the relay.
        skip(2 * SECOND);
      },
      async 'writes in the middle of a refill'() {
        await world.flushRedis();
        const refill = hold(stores.heatSets, 'apply', { when: (credits) => credits.length > 0 });
        skip(SECOND);
        await refill.reached;
        await burst();
        await world.api.settle();
        refill.release();
        await world.untilMade();
      },
    };

    const queue = [...Object.keys(troubles), ...Object.keys(troubles)];
    for (const timeMs of ROUND_TIMES) {
      await moveAndCompare(timeMs, 'after a pause');
      const trouble = timeMs % HOUR < CLOSE_DELAY ? undefined : queue.shift();
      refills.mockClear();
      await (trouble ? troubles[trouble]() : burst());
      await moveAndCompare(Date.now() + SECOND, `after ${trouble ?? 'the hour began'}`);
      expect(model.live().length).toBeGreaterThan(3);
      // Without a flush, what was just compared came from the sorted sets alone.
      if (kind === 'cluster') expect(refills.mock.calls.length > 0, trouble).toBe(/flush|refill/.test(trouble ?? ''));
    }
    await moveAndCompare(MIDNIGHT + 3 * HOUR + CLOSE_DELAY, 'at the end');

    expect(queue).toEqual([]);
    expect(snapshots.map(({ made }) => made.length > 3)).toEqual([true, true, true, true, false, true]);
    const day = snapshots.find(({ period }) => period === BoardPeriod.DAY);
    expect(await world.board({ period: BoardPeriod.DAY })).toEqual(model.shown(day.made));
  }, 240_000);
});
