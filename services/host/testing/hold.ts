import { vi } from 'vitest';
import { unavailable } from '../../platform/errors.ts';

const releases: (() => void)[] = [];

/**
 * Holds one side of a race still. Calls that `when` picks stop until `release`: before they reach the store, or with
 * `at: 'after'` once the store has answered. Only the first is held, unless `all` is set.
 */
export function hold(store, method, { at = 'before', all = false, when = (..._args) => true } = {}) {
  const real = store[method].bind(store);
  const { promise: reached, resolve: arrive } = Promise.withResolvers<void>();
  const { promise: opened, resolve: open } = Promise.withResolvers<void>();
  let armed = true;
  const previous = store[method];
  store[method] = async (...args) => {
    if (!armed || !when(...args)) return real(...args);
    armed = all;
    const answer = at === 'after' ? await real(...args) : undefined;
    arrive();
    await opened;
    return at === 'after' ? answer : real(...args);
  };
  const release = () => {
    armed = false;
    open();
  };
  releases.push(() => {
    release();
    store[method] = previous;
  });
  return { reached, release };
}

/** Makes the calls that `when` picks fail as they would with the store down, until the returned function is called. */
export function fail(store, method, when = (..._args) => true) {
  const real = store[method].bind(store);
  const spy = vi
    .spyOn(store, method)
    .mockImplementation((...args) => (when(...args) ? Promise.reject(unavailable('the store')) : real(...args)));
  return () => spy.mockRestore();
}

export function releaseAll() {
  for (const release of releases.splice(0).reverse()) release();
}
