import { onTestFinished } from 'vitest';
import { freePort } from '../../../../scripts/launch.ts';
import { retryUntil } from '../../../../scripts/stack/group.ts';
import { askRedis, type PrivateServer, startRedis } from '../../../../scripts/stack/index.ts';

/** Starts a Redis Cluster of primaries, of which the first owns every slot. It stops when the test ends. */
export async function startClusterNodes(nodeCount: number): Promise<PrivateServer[]> {
  const nodes: PrivateServer[] = [];
  for (let index = 0; index < nodeCount; index++) {
    const busPort = String(await freePort());
    const settings = { 'cluster-enabled': 'yes', 'cluster-port': busPort, 'cluster-announce-ip': '127.0.0.1' };
    const node = await startRedis({ settings });
    onTestFinished(node.stop);
    if (index === 0) await askRedis(node.url, 'cluster', 'addslotsrange', 0, 16_383);
    for (const { url } of nodes) await askRedis(url, 'cluster', 'meet', '127.0.0.1', node.ports[0] as number, busPort);
    nodes.push(node);
  }
  for (const { url } of nodes)
    await retryUntil(`${url} has cluster_state:ok`, async () =>
      (await askRedis(url, 'cluster', 'info')).includes('cluster_state:ok'),
    );
  return nodes;
}
