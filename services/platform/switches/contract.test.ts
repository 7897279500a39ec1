// Test projects: embedded, cluster
import { describe, expect, test, vi } from 'vitest';
import { DEPLOYMENTS, freshIds } from '../../host/testing/deployment.ts';
import { useStores } from '../../host/testing/world.ts';

describe.each(DEPLOYMENTS)('Switches, %s', (kind) => {
  const context = useStores(kind);

  test('a scope lists its own switches exactly, and one never set is 0', async () => {
    const { switches } = context.stores;
    const { scope, other } = freshIds();
    const values = new Map(Object.entries({ a: 1, A: -0.5, 'a\0😀': Number.MAX_SAFE_INTEGER }));
    for (const [name, value] of values) await switches.set(scope, name, value);
    expect(await switches.list(scope)).toEqual(values);
    for (const [name, value] of values) expect(await switches.get(scope, name)).toBe(value);
    expect(await switches.list(other)).toEqual(new Map());
    expect(await switches.get(other, 'a')).toBe(0);
  });

  test('each set replaces the last while the clock runs backwards, and 0 removes the switch', async () => {
    const { switches } = context.stores;
    const { scope } = freshIds();
    for (const value of [5, 3, 0, 2, 0]) {
      await switches.set(scope, 'name', value);
      expect(await switches.get(scope, 'name')).toBe(value);
      expect([...(await switches.list(scope))]).toEqual(value === 0 ? [] : [['name', value]]);
      vi.setSystemTime(Date.now() - 60_000);
    }
  });
});
