// Test projects: release
import { cp, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { projectRoot } from './paths.ts';
import { run } from './stack/run.ts';
import { scratchDirectory } from './testing/scratch.ts';

const BREAKS = [
  ['v1/error.proto', 'string field = 2;', 'string field = 3;', 'field "2" with name "field" on message "ErrorDetail"'],
  ['v1/graph.proto', 'rpc Mute(', 'rpc Silence(', 'RPC "Mute" on service "GraphService" was deleted'],
  ['internal/v1/records.proto', 'string author_id =', 'uint64 author_id =', 'changed type from "string" to "uint64"'],
  [
    'internal/v1/jobs.proto',
    'PostRef post = 2;',
    'PostRef post = 9;',
    'field "2" with name "post" on message "FanoutJob"',
  ],
];
const INTERNAL_CALL_CHANGE = ['internal/v1/graph.proto', 'rpc ScanFollowers(', 'rpc ScanAudience('];

test('without git history, a break of a public or a stored message fails until the baseline is renewed', async () => {
  const project = await scratchDirectory();
  for (const path of ['package.json', 'buf.yaml', 'proto', 'scripts/released-protos.binpb']) {
    await cp(join(projectRoot, path), join(project, path), { recursive: true });
  }
  await symlink(join(projectRoot, 'node_modules'), join(project, 'node_modules'));
  const npmRun = (script) => run('npm', ['run', '-s', script], project);
  const { scripts } = JSON.parse(await readFile(join(project, 'package.json'), 'utf8'));
  expect(scripts.check).toContain('&& npm run -s breaking');

  for (const [file, from, to] of [...BREAKS, INTERNAL_CALL_CHANGE]) {
    const path = join(project, 'proto/feedmesh', file);
    const source = await readFile(path, 'utf8');
    expect(source).toContain(from);
    await writeFile(path, source.replace(from, to));
  }
  const { message } = await npmRun('breaking').catch((error) => error);
  for (const [file, , , complaint] of BREAKS) expect(message).toMatch(new RegExp(`${file}:.*${complaint}`));
  expect(message).not.toContain(INTERNAL_CALL_CHANGE[0]);

  await npmRun('baseline');
  await expect(npmRun('breaking')).resolves.toBe('');
});
