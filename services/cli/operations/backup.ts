import { Command } from 'commander';
import { restore, storeSettings } from '../../host/index.ts';
import { readSettings } from '../../platform/config.ts';
import type { Connect } from '../admin-client.ts';
import { withSettingFlags } from '../setting-flags.ts';
import { Session } from './session.ts';

const DEADLINE_MS = 3_600_000;

/** `feedmesh backup`. Standard output has the path alone, for a script that moves the file elsewhere. */
export function createBackupCommand(connect: Connect): Command {
  return new Command('backup')
    .description("copy a running embedded server's database, and print the copy's path")
    .action(() =>
      Session.run(connect, async (session) => {
        const { path, sizeBytes } = await session.call((admin, options) => admin.backup({}, options), DEADLINE_MS);
        session.print(path);
        session.note(`${(sizeBytes / 1e6).toFixed(1)} MB, on the server's own disk; keep a copy elsewhere`);
      }),
    );
}

/** `feedmesh restore`. It works on files, and calls no server. */
export function createRestoreCommand(): Command {
  return withSettingFlags(new Command('restore'), storeSettings)
    .description('check a backup, and put it in a data folder that has no database')
    .argument('<file>', 'what "feedmesh backup" wrote')
    .action(async (file: string, flags: Record<string, unknown>) => {
      const settings = readSettings(storeSettings, process.env, flags);
      await restore(file, settings);
      console.log(`Restored ${file} to ${settings.dataDir}.`);
    });
}
