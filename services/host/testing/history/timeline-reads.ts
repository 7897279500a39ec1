import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import { expect } from 'vitest';
import type { History } from './history.ts';

export const KINDS = ['', 'photo', 'clip'];

/** Walks and polls of the three timelines. */
export function timelineReads(history: History) {
  const { model, graph, dice, polls } = history;
  const { timeline } = history.reader;

  const queries = {
    home: ({ user }) => ({
      call: timeline.getHomeTimeline,
      request: { userId: user },
      viewerId: user,
      accounts: () => [user, ...graph.follows.targetsOf(user)],
    }),
    user({ user, other }) {
      const viewerId = history.viewer(user);
      const request = { viewerId, authorId: other };
      return { call: timeline.getUserTimeline, request, viewerId, accounts: () => [other], named: other };
    },
    list: ({ user, listId }) => ({
      call: timeline.getListTimeline,
      request: { userId: user, listId },
      viewerId: user,
      accounts: () => graph.members.targetsOf(graph.list(user, listId)),
      refusals: () => ({ LIST_NOT_FOUND: !graph.list(user, listId) }),
    }),
  };

  function randomFilter() {
    if (dice.chance(0.65)) return {};
    return {
      excludeReposts: dice.chance(0.35),
      mediaOnly: dice.chance(0.35),
      kinds: dice.chance(0.35) ? dice.pick([['photo'], ['clip', 'photo']]) : undefined,
      startAt: dice.chance(0.35) ? dice.pick(model.posts).at : undefined,
    };
  }

  /** Undefined if the model refuses the query too. */
  async function read({ call, request, refusals }, { startAt, ...filter }, token = '') {
    const filtered = { ...request, filter: { ...filter, startTime: startAt && timestampFromMs(startAt) } };
    const walked = await history.answer(() => history.walk(call, filtered, token), refusals?.());
    expect(walked?.pages.filter((page) => page.degraded) ?? []).toEqual([]);
    return walked && { ...walked, items: walked.pages.flatMap((page) => page.items) };
  }

  const entriesOf = ({ viewerId, accounts, named }, filter) => model.timeline(viewerId, accounts(), filter, named);

  function expectEntries({ viewerId }, items, entries) {
    const itemOf = ({ post, repostedBy }) => ({
      ...model.item(viewerId, post),
      repostedBy: repostedBy || undefined,
    });
    history.expectItems(items, entries.map(itemOf));
  }

  async function walk(name: string, scene) {
    const [query, filter] = [queries[name](scene), randomFilter()];
    const walked = await read(query, filter);
    if (!walked) return;
    const { pages, pageSize, items } = walked;
    const entries = entriesOf(query, filter);
    expectEntries(query, items, entries);
    // A history is too short to use up a scan budget, so every thinned page is refilled.
    expect(pages.slice(0, -1).filter((page) => page.items.length !== pageSize)).toEqual([]);
    history.meet(`${name} timeline of several pages`, items.length > pageSize);
    for (const part of Object.keys(filter).filter((key) => filter[key])) {
      const without = entriesOf(query, { ...filter, [part]: undefined });
      history.meet(`narrowed by ${part}`, entries.length > 0 && entries.length < without.length);
    }
    const token = pages[0].newerPageToken;
    expect(token === '').toBe(filter.startAt !== undefined);
    if (token) polls.set(scene.user, { query, filter, token, since: Date.now(), known: entries });
  }

  async function poll({ user }) {
    if (!polls.has(user)) return;
    const { query, filter, token, since, known } = polls.get(user);
    const polled = await read(query, filter, token);
    if (!polled) return;
    // What came into view, as by a new follow, may be added. Nothing that the reader had may come again.
    const isAdded = (entry) =>
      polled.items.some(({ post }) => post.id === entry.post.id) && !known.some(({ at }) => at === entry.at);
    const entries = entriesOf(query, filter).filter((entry) => entry.at > since || isAdded(entry));
    expectEntries(query, polled.items, entries);
    history.meet(
      'poll with news',
      entries.some(({ at }) => at > since),
    );
    polls.set(user, { query, filter, token: polled.pages.at(-1).newerPageToken, since: Date.now(), known: entries });
  }

  return {
    home: (scene) => walk('home', scene),
    userTimeline: (scene) => walk('user', scene),
    listTimeline: (scene) => walk('list', scene),
    poll,
  };
}
