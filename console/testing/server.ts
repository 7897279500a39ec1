import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import pWaitFor from 'p-wait-for';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { launchFeedmesh } from '../../scripts/launch.ts';
import { grpcApi } from '../../services/host/testing/api.ts';
import { createStorage } from '../../services/host/testing/deployment.ts';

export const READ_KEY = 'read+only';
/** The database refuses this author a pull mark, so their posts are dead letters for as long as they are pulled. */
export const DOOMED_AUTHOR = '<b>doomed</b>';

/** The built server with the demo data, for one file. Use the fields inside tests only. */
export function useDemoServer() {
  const context = {} as { url: string; api: ReturnType<typeof grpcApi> };
  let storage: Awaited<ReturnType<typeof createStorage>>;
  let server: Awaited<ReturnType<typeof launchFeedmesh>>;
  beforeAll(async () => {
    storage = await createStorage('embedded', {
      FEEDMESH_API_KEYS: `read:${READ_KEY}`,
      FEEDMESH_BOARD_REFRESH_MS: '500',
      FEEDMESH_RANK_BUDGET_MS: '10000',
    });
    const database = new DatabaseSync(join(storage.settings.dataDir, 'feedmesh.db'));
    database.exec(`CREATE TRIGGER doom BEFORE INSERT ON pull_marks WHEN CAST(NEW.author_id AS TEXT) = '${DOOMED_AUTHOR}'
      BEGIN SELECT RAISE(ABORT, 'doomed'); END`);
    database.close();
    const nodeArgs = ['--import', new URL('few-attempts.js', import.meta.url).href];
    server = await launchFeedmesh({ env: storage.env, args: ['--demo'], nodeArgs });
    await pWaitFor(() => server.output().includes('/console/'));
    Object.assign(context, { url: `http://127.0.0.1:${server.httpPort}`, api: grpcApi(() => server.grpcPort) });
    await pWaitFor(async () => (await context.api.ranking.getHotBoard({})).items.length >= 10);
  });
  afterAll(async () => {
    await server?.kill();
    await storage?.remove();
  });
  return context;
}

/** Stands for the app's media host. Every path is a picture with a script in it. */
export async function startMediaHost() {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.headers);
    response
      .writeHead(200, { 'content-type': 'image/svg+xml' })
      .end('<svg xmlns="http://www.w3.org/2000/svg" width="64" height="48" onload="top.breached = true"/>');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}
