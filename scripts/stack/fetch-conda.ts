import { join } from 'node:path';
import { cacheDirectory } from '../paths.ts';
import { run } from './run.ts';

/** Installs a conda-forge package so that its programs are in `prefix`/bin. */
export async function fetchFromCondaForge(packageSpec: string, prefix: string): Promise<void> {
  await run('micromamba', [
    'create',
    '--yes',
    '--quiet',
    `--root-prefix=${join(cacheDirectory, 'micromamba')}`,
    `--prefix=${prefix}`,
    '--override-channels',
    '--channel=conda-forge',
    packageSpec,
  ]);
}
