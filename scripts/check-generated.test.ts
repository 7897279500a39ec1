// Test projects: release
import { cp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { projectRoot } from './paths.ts';
import { runScript } from './testing/run-script.ts';
import { scratchDirectory } from './testing/scratch.ts';

test.each<[string, string, (path: string) => Promise<void>]>([
  ['changed', 'graph_pb.ts', (path) => writeFile(path, '')],
  ['missing', 'graph_pb.ts', (path) => rm(path)],
  ['left-over', 'retired_pb.ts', (path) => writeFile(path, '')],
])('notices a %s file in gen/', async (_kind, file, spoil) => {
  const project = await scratchDirectory();
  for (const path of ['buf.yaml', 'buf.gen.yaml', 'proto', 'gen']) {
    await cp(join(projectRoot, path), join(project, path), { recursive: true });
  }
  await spoil(join(project, 'gen/feedmesh/v1', file));

  const { code, output } = await runScript('check-generated', project);
  expect(code).toBe(1);
  expect(output).toContain(file);
  expect(output).toContain('gen/ is stale');
});
