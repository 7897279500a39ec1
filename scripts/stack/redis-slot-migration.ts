import { askRedis } from './ask-redis.ts';
import type { PrivateServer } from './private-server.ts';

export interface SlotMigration {
  /** Moves the source's keys that match `filter`, or all of them. */
  moveKeys(filter?: (key: string) => boolean): Promise<void>;
  /** Moves the remaining keys and assigns the slot to the target. */
  finish(): Promise<void>;
}

/** Starts migrating `slot` from its owner to the next of `primaries`, with the steps of `redis-cli --cluster reshard`. */
export async function startSlotMigration(primaries: PrivateServer[], slot: number): Promise<SlotMigration> {
  type SlotRange = [first: number, last: number, owner: [host: string, port: number]];
  const ranges = await askRedis<SlotRange[]>((primaries[0] as PrivateServer).url, 'cluster', 'slots');
  const [, , [, ownerPort]] = ranges.find(([first, last]) => first <= slot && slot <= last) as SlotRange;
  const sourceIndex = primaries.findIndex(({ ports }) => ports[0] === ownerPort);
  const [source, target, ...others] = [...primaries.slice(sourceIndex), ...primaries.slice(0, sourceIndex)] as [
    PrivateServer,
    PrivateServer,
    ...PrivateServer[],
  ];
  const [sourceId, targetId] = await Promise.all([
    askRedis(source.url, 'cluster', 'myid'),
    askRedis(target.url, 'cluster', 'myid'),
  ]);
  await askRedis(target.url, 'cluster', 'setslot', slot, 'importing', sourceId);
  await askRedis(source.url, 'cluster', 'setslot', slot, 'migrating', targetId);

  const moveKeys: SlotMigration['moveKeys'] = async (filter = () => true) => {
    const keys = (await askRedis<string[]>(source.url, 'cluster', 'getkeysinslot', slot, 100_000)).filter(filter);
    const destination = ['127.0.0.1', target.ports[0] as number];
    if (keys.length > 0) await askRedis(source.url, 'migrate', ...destination, '', 0, 5000, 'keys', ...keys);
  };
  return {
    moveKeys,
    async finish() {
      await moveKeys();
      for (const { url } of [target, source, ...others])
        await askRedis(url, 'cluster', 'setslot', slot, 'node', targetId);
    },
  };
}
