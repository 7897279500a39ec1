import { freePort, launchFeedmesh } from '../../../scripts/launch.ts';
import { grpcApi } from './api.ts';

/**
 * Each role in a process of its own, and those that cache posts twice. `writer` reaches the replicas that the other
 * roles call; `reader` reaches the second ones, which learn of writes through the stores alone.
 */
export async function launchEachRole(storageEnv: Record<string, string>) {
  const ports: Record<string, number> = {};
  const env = { ...storageEnv };
  for (const role of ['publish', 'graph', 'interaction', 'timeline', 'ranking', 'notification']) {
    ports[role] = await freePort();
    env[`FEEDMESH_${role.toUpperCase()}_URL`] = `http://127.0.0.1:${ports[role]}`;
  }
  const launch = (role: string, port = 0) =>
    launchFeedmesh({ env: { ...env, FEEDMESH_GRPC_PORT: String(port) }, args: ['--roles', role] });
  const launchPeer = (role: string) => launch(role, ports[role]);
  const [publish, graph, interaction] = await Promise.all(['publish', 'graph', 'interaction'].map(launchPeer));
  const [timeline, ranking, notification, fanout, admin, secondPublish, secondInteraction, secondTimeline] =
    await Promise.all([
      ...['timeline', 'ranking', 'notification'].map(launchPeer),
      ...['fanout', 'admin', 'publish', 'interaction', 'timeline'].map((role) => launch(role)),
    ]);
  const first = {
    PublishService: publish,
    GraphService: graph,
    InteractionService: interaction,
    TimelineService: timeline,
    RankingService: ranking,
    NotificationService: notification,
    AdminService: admin,
  };
  const second = {
    PublishService: secondPublish,
    InteractionService: secondInteraction,
    TimelineService: secondTimeline,
  };
  const apiOf = (servers) => grpcApi((service) => servers[service.name].grpcPort);
  const processes = [fanout, ...Object.values(first), ...Object.values(second)];
  return {
    writer: apiOf(first),
    reader: apiOf({ ...first, ...second }),
    stop: () => Promise.all(processes.map((process) => process.stop())),
  };
}
