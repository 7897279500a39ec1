import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from './run.ts';

interface Wanted {
  packages: string[];
  withDependencies: boolean;
}

/** Unpacks Debian packages, which needs no root, so that `command` is in `prefix`/bin. */
export async function fetchFromDebian(wanted: Wanted, command: string, prefix: string): Promise<void> {
  const downloads = join(prefix, 'downloads');
  await mkdir(join(downloads, 'lists', 'partial'), { recursive: true });
  await download(wanted, downloads);
  for (const file of await readdir(downloads)) {
    if (file.endsWith('.deb')) await run('dpkg-deb', ['--extract', join(downloads, file), prefix]);
  }
  await rm(downloads, { recursive: true });

  await mkdir(join(prefix, 'bin'), { recursive: true });
  await writeFile(join(prefix, 'bin', command), launcherFor(command), { mode: 0o755 });
}

async function download({ packages, withDependencies }: Wanted, directory: string): Promise<void> {
  async function attempt(lists: string[]): Promise<void> {
    const simulate = [...lists, 'install', '--simulate', '--no-install-recommends', ...packages];
    const missing = (withDependencies && (await run('apt-get', simulate, directory)).match(/(?<=^Inst )\S+/gm)) || [];
    await run('apt-get', [...lists, 'download', ...new Set([...packages, ...missing])], directory);
  }
  try {
    await attempt([]);
  } catch {
    // The system's package lists may be missing or old, and only root can refresh those.
    const privateLists = ['-o', `Dir::State::Lists=${join(directory, 'lists')}`, '-o', `Dir::Cache=${directory}`];
    await run('apt-get', [...privateLists, 'update'], directory);
    await attempt(privateLists);
  }
}

/** The unpacked libraries and fonts are not where they are looked for. Chromium's file in bin/ only runs the system's. */
function launcherFor(command: string): string {
  return `#!/bin/sh
usr=$(dirname "$0")/../usr
for libraries in "$usr"/../lib/*-linux-* "$usr"/lib/*-linux-* "$usr"/lib/*-linux-*/pulseaudio; do
  export LD_LIBRARY_PATH="$libraries\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
[ -d "$usr/../etc/fonts" ] && export FONTCONFIG_PATH="$usr/../etc/fonts" XDG_DATA_HOME="$usr/share"
[ -x "$usr/lib/${command}/${command}" ] && exec "$usr/lib/${command}/${command}" "$@"
[ -x "$usr/sbin/${command}" ] && exec "$usr/sbin/${command}" "$@"
exec "$usr/bin/${command}" "$@"
`;
}
