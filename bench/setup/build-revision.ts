import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { cacheDirectory, projectRoot } from '../../scripts/paths.ts';
import { progress } from '../report/progress.ts';

const MAX_ARCHIVE_BYTES = 2 ** 28;

/** Extracts a git revision into the cache, installs its own dependencies, and builds it. Returns its directory. */
export function buildRevision(revision: string): string {
  const commit = resolveCommit(revision);
  const directory = join(cacheDirectory, 'revisions', commit);
  progress(`Building ${revision} in ${directory}`);
  mkdirSync(directory, { recursive: true });
  const archive = execFileSync('git', ['archive', commit], { cwd: projectRoot, maxBuffer: MAX_ARCHIVE_BYTES });
  execFileSync('tar', ['-xf', '-'], { cwd: directory, input: archive });
  execFileSync('npm', ['run', '-s', 'ready'], { cwd: directory, stdio: 'inherit' });
  return directory;
}

function resolveCommit(revision: string): string {
  try {
    const args = ['rev-parse', '--verify', '--end-of-options', `${revision}^{commit}`];
    return execFileSync('git', args, { cwd: projectRoot, encoding: 'utf8', stdio: 'pipe' }).trim();
  } catch (cause) {
    throw new Error(`--baseline ${revision} is not a commit of this repository`, { cause });
  }
}
