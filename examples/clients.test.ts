// Test projects: release
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { codeBlocksIn } from '../scripts/code-blocks.ts';
import { buildExampleClient } from '../scripts/stack/example-clients.ts';
import { API_KEY } from '../services/host/testing/deployment.ts';
import { useLaunched } from '../services/host/testing/launched.ts';

const COLD_BUILD_MS = 600_000;

const server = useLaunched('embedded');

test.concurrent.for(['go', 'python'])(
  'the commands of examples/%s/README.md print what it shows, and fail with a wrong key',
  { timeout: COLD_BUILD_MS },
  async (language) => {
    const [, commands, shown, ...untested] = codeBlocksIn(join(import.meta.dirname, language, 'README.md'));
    expect(untested).toEqual([]);
    const { root, shell } = await buildExampleClient(language);
    async function runWith(key) {
      await mkdir(join(root, '.feedmesh'), { recursive: true });
      await writeFile(join(root, '.feedmesh', 'api-key'), key);
      return shell(commands.code, { FEEDMESH_ADDRESS: server.grpcAddress });
    }

    expect(await runWith(API_KEY)).toBe(shown.code);
    await expect(runWith('wrong')).rejects.toThrow(/unauthenticated/i);
  },
);
