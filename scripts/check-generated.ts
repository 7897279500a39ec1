// Checks that gen/ is exactly what proto/ generates, without changing it. Takes the project, by default this one.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { projectRoot } from './paths.ts';

function succeeds(command: string, args: string[]): boolean {
  const { status, error } = spawnSync(command, args, {
    cwd: process.argv[2] ?? projectRoot,
    env: { ...process.env, PATH: join(projectRoot, 'node_modules', '.bin') + delimiter + process.env.PATH },
    stdio: 'inherit',
  });
  if (error) throw error;
  return status === 0;
}

const fresh = mkdtempSync(join(tmpdir(), 'feedmesh-gen-'));
try {
  if (!succeeds('buf', ['generate', '--output', fresh])) {
    process.exitCode = 1;
  } else if (!succeeds('diff', ['--recursive', '--brief', 'gen', join(fresh, 'gen')])) {
    console.error('gen/ is stale. Run `npm run generate` and commit the result.');
    process.exitCode = 1;
  }
} finally {
  rmSync(fresh, { recursive: true, force: true });
}
