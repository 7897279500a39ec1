import { existsSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

// This file runs from scripts/ under vitest and from dist/scripts/ otherwise, so its depth is not fixed.
function findProjectRoot(directory: string): string {
  if (existsSync(join(directory, 'package.json'))) return directory;
  if (dirname(directory) === directory) throw new Error('The scripts must run inside a Feedmesh checkout.');
  return findProjectRoot(dirname(directory));
}

export const projectRoot: string = findProjectRoot(dirname(fileURLToPath(import.meta.url)));
const cachePath = join(projectRoot, '.cache');
/** Resolved, so that git worktrees whose `.cache` links to one directory share its programs and running servers. */
export const cacheDirectory: string = existsSync(cachePath) ? realpathSync(cachePath) : cachePath;
