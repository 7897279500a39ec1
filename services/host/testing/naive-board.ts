import { timestampFromMs, timestampMs } from '@bufbuild/protobuf/wkt';
import pWaitFor from 'p-wait-for';
import { afterAll, afterEach, beforeAll, vi } from 'vitest';
import { Background } from '../../platform/background.ts';
import { createEmbeddedBus } from '../../platform/bus/embedded.ts';
import { createNatsBus } from '../../platform/bus/nats.ts';
import { createLogger } from '../../platform/logger.ts';
import { snapshotMark } from '../../ranking/boards/shelf.ts';
import { startRoles } from '../roles.ts';
import { closeStores, type Stores } from '../stores.ts';
import { localApi, walkPages } from './api.ts';
import { createStorage, type DeploymentKind } from './deployment.ts';
import { releaseAll } from './hold.ts';
import { openTestStores } from './world.ts';

export const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];
export const CLOSE_DELAY = 15 * SECOND;
/** None is the default, and no two are alike. */
export const WEIGHTS = { like: 2, comment: 7, repost: 11, completion: 3 };

export const hourOf = (timeMs: number) => timeMs - (timeMs % HOUR);

/** Boards as the docs define them, worked out from everything that happened. It shares no code with the product. */
export class NaiveBoard {
  /** Oldest first. */
  readonly posts: { id: string; authorId: string; isPublic: boolean; isDeleted: boolean }[] = [];
  private readonly reactions = new Map<
    string,
    { userId: string; postId: string; heat: number; firstMs: number; live: Set<string> }
  >();
  readonly suspendedIds = new Set<string>();

  /** `id` tells a user's comments on one post apart. */
  add(kind: keyof typeof WEIGHTS, { userId, postId }, id = '') {
    const name = `${kind} ${userId} ${postId}`;
    if (!this.reactions.has(name))
      this.reactions.set(name, { userId, postId, heat: WEIGHTS[kind], firstMs: Date.now(), live: new Set() });
    this.reactions.get(name).live.add(id);
  }

  remove(kind: keyof typeof WEIGHTS, { userId, postId }, id = '') {
    this.reactions.get(`${kind} ${userId} ${postId}`)?.live.delete(id);
  }

  live() {
    const hour = hourOf(Date.now());
    const share = 1 - (Date.now() - hour) / HOUR;
    return this.rank((id) => this.heat(id, hour, HOUR) + this.heat(id, hour - HOUR, HOUR) * share);
  }

  snapshot(fromMs: number, lengthMs: number) {
    return this.rank((id) => this.heat(id, fromMs, lengthMs));
  }

  /** What may be shown now of a board. */
  shown(board) {
    return board.filter(([id]) => this.posts.some((post) => post.id === id && post.isPublic && !post.isDeleted));
  }

  private heat(id: string, fromMs: number, lengthMs: number) {
    const { authorId } = this.posts.find((post) => post.id === id);
    return [...this.reactions.values()]
      .filter(({ userId }) => userId !== authorId && !this.suspendedIds.has(userId))
      .filter(
        ({ postId, live, firstMs }) => postId === id && live.size && firstMs >= fromMs && firstMs < fromMs + lengthMs,
      )
      .reduce((sum, { heat }) => sum + heat, 0);
  }

  private rank(heatOf: (id: string) => number) {
    const newestFirst = this.posts.map(({ id }) => [id, heatOf(id)] as const).reverse();
    return this.shown(newestFirst.filter(([, heat]) => heat > 0).sort((a, b) => b[1] - a[1]));
  }
}

const ENV = {
  FEEDMESH_HEAT_PER_LIKE: String(WEIGHTS.like),
  FEEDMESH_HEAT_PER_COMMENT: String(WEIGHTS.comment),
  FEEDMESH_HEAT_PER_REPOST: String(WEIGHTS.repost),
  FEEDMESH_HEAT_PER_COMPLETION: String(WEIGHTS.completion),
  FEEDMESH_BOARD_REFRESH_MS: '100',
};
const logger = createLogger(process.env.TEST_LOG_LEVEL ?? 'silent');

export const until = (isMet) => pWaitFor(async () => Boolean(await isMet()), { interval: 10, timeout: 40_000 });
export const heatsOf = (page) => page.items.map(({ post, score }) => [post.id, score.value]);
export const timeOfBoard = ({ boardTime }) => boardTime && timestampMs(boardTime);

/**
 * The whole product under a clock that stands until a test moves it, so that each move makes exactly one live board.
 * `useWorld` would put the clock back after each test, behind the journal's checkpoints and the stored boards.
 */
export function useBoardWorld(kind: DeploymentKind, startMs: number) {
  const replicas: Pick<Stores, 'background' | 'bus'>[] = [];
  const start = (own = {}, settings = {}) => {
    const { routes, metrics } = startRoles({ ...world.stores, ...own }, { ...world.storage.settings, ...settings });
    return { api: localApi(routes), routes, metrics };
  };
  const world = {
    storage: undefined as Awaited<ReturnType<typeof createStorage>>,
    stores: undefined as Stores,
    ...({} as ReturnType<typeof start>),
    /** Another Ranking process, until the test ends. It calls the first for the other services. */
    replica() {
      const background = new Background(logger);
      const { nats: url, namespace } = world.storage.settings;
      // On a shared connection its worker would outlive it.
      const bus =
        kind === 'cluster' ? createNatsBus({ url, namespace, replicas: 1 }, background) : createEmbeddedBus(background);
      replicas.push({ background, bus });
      const replica = start(replicas.at(-1), { roles: ['ranking'] });
      replica.routes.push(...world.routes);
      return replica;
    },
    /** Waits for all that was written, moves the clock, and waits for every board that is then due. */
    async moveTo(timeMs: number) {
      await world.api.settle();
      vi.setSystemTime(timeMs);
      await world.untilMade();
    },
    tick: () => world.moveTo(Date.now() + SECOND),
    async untilMade(api = world.api) {
      const closedMs = hourOf(Date.now() - CLOSE_DELAY);
      await until(async () => timeOfBoard(await api.ranking.getHotBoard({})) === Date.now());
      await until(async () => (await snapshotMark.get(world.stores.switches)) === closedMs);
    },
    /** A whole board, as ids and heats. */
    async board({ timeMs = undefined, ...request } = {}, api = world.api) {
      const query = { includeScores: true, pageSize: 7, time: timeMs && timestampFromMs(timeMs), ...request };
      return (await walkPages((pageToken) => api.ranking.getHotBoard({ ...query, pageToken }))).flatMap(heatsOf);
    },
    /** The embedded deployment keeps no heat outside its file. */
    flushRedis: async () => kind === 'cluster' && world.storage.flushRedis(),
  };
  beforeAll(async () => {
    vi.setSystemTime(startMs);
    world.storage = await createStorage(kind, ENV);
    world.stores = await openTestStores(world.storage.settings);
    Object.assign(world, start());
    await world.untilMade();
  });
  afterEach(async () => {
    releaseAll();
    vi.restoreAllMocks();
    for (const { background, bus } of replicas.splice(0)) {
      await background.stop();
      await bus.close();
    }
  });
  afterAll(async () => {
    await closeStores(world.stores);
    vi.useRealTimers();
    await world.storage.remove();
  });
  return world;
}
