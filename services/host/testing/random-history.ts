import { expect } from 'vitest';
import { graphReads } from './history/graph-reads.ts';
import { graphWrites } from './history/graph-writes.ts';
import { History, nextMillisecond } from './history/history.ts';
import { CASES, OPENING, WEIGHTS } from './history/mix.ts';
import { operations } from './history/operations.ts';
import { postReads } from './history/post-reads.ts';
import { postWrites } from './history/post-writes.ts';
import { reactionWrites } from './history/reaction-writes.ts';
import { timelineReads } from './history/timeline-reads.ts';

/** So small that a few dozen posts cross every cap, threshold, chunk and segment. */
export const TINY_LIMITS = {
  FEEDMESH_INBOX_CAP: '4',
  FEEDMESH_PULL_THRESHOLD: '3',
  FEEDMESH_FANOUT_CHUNK: '2',
  FEEDMESH_SEGMENT_SIZE: '2',
};

const MAX_STEPS = 5000;
/** With the current weights this seed meets every case in about 530 steps, and others take up to three times as many. */
export const SHORT_HISTORY_SEED = 4;
const DECK = Object.entries(WEIGHTS).flatMap(([kind, weight]) => Array(weight).fill(kind));

/** What a writing step plans to do. */
interface Write {
  /** Makes the call, and changes the model unless that refuses it. */
  run(): Promise<void>;
  /** The reads that would show the change. */
  reads: string[];
  /** Who would see it and where, as far as that differs from the step's scene. */
  seen?: object;
}

/**
 * Takes seeded random steps with no waiting for delivery, and holds every answer against the naive model.
 * It goes on past `length` until it has met every one of `cases`.
 */
export async function checkRandomHistory({ writer, reader, ...controls }, seed: number, length: number, cases = CASES) {
  const history = new History(writer, reader, controls, seed);
  const { dice, model } = history;
  const reads = { ...timelineReads(history), ...postReads(history), ...graphReads(history) };
  const writes = { ...postWrites(history), ...reactionWrites(history), ...graphWrites(history) };
  const trail: string[] = [];

  async function perform({ run }: Write) {
    history.isSettled = false;
    await nextMillisecond();
    await run();
    await nextMillisecond();
  }

  /** The same read comes before the write, to warm the reader's caches with what is about to be stale, and after it. */
  async function watch(write: Write, scene) {
    const name = dice.pick(write.reads);
    const read = () => reads[name]({ ...scene, ...write.seen });
    trail.push(`${trail.pop()}, seen by ${name}`);
    await read();
    await perform(write);
    await read();
  }

  const steps = {
    ...reads,
    ...operations(history, reads),
    async lookForHidden(scene) {
      const pairs = history.users.flatMap((user) => history.users.map((other) => [user, other]));
      const [user, other] = dice.prefer(pairs, ([viewerId, userId]) => history.graph.hidesName(viewerId, userId));
      const facing = { ...scene, ...history.facing(user, other) };
      for (const name of ['likers', 'comments', 'getPost']) await reads[name](facing);
    },
    async actErased(scene) {
      const user = dice.pick([...history.graph.erased]);
      const kind = dice.pick(['post', 'like', 'repost', 'comment', 'follow', 'setList']);
      if (user) await perform(writes[kind]({ ...scene, user, other: scene.user }));
    },
  };

  async function take(kind: string, scene = history.scene()) {
    trail.push(`${trail.length}: ${kind}`);
    try {
      if (kind in steps) await steps[kind](scene);
      else if (trail.length <= OPENING.length) await perform(writes[kind](scene));
      else await watch(writes[kind](scene), scene);
    } catch (error) {
      error.message = `seed ${seed}, step ${trail.at(-1)}: ${error.message}\nafter ${trail.slice(-6, -1).join('; ')}`;
      throw error;
    }
  }

  const unmet = () => cases.filter((name) => !model.met.has(name));
  for (const kind of OPENING) await take(kind);
  while (trail.length < length || (unmet().length > 0 && trail.length < MAX_STEPS)) await take(dice.pick(DECK));
  expect(unmet()).toEqual([]);

  await take('settle');
  for (const user of history.users) {
    for (const kind of ['home', 'batchGetPosts', 'followCounts']) await take(kind, { ...history.scene(), user });
  }
}
