import { setTimeout as sleep } from 'node:timers/promises';
import { Command, InvalidArgumentError } from 'commander';
import { migrate, storeSettings } from '../host/index.ts';
import { readSettings } from '../platform/config.ts';
import { OldServersRunningError } from '../platform/storage-format.ts';
import { withSettingFlags } from './setting-flags.ts';

const RETRY_INTERVAL_MS = 1000;

export function createMigrateCommand(): Command {
  const command = new Command('migrate')
    .description('create or upgrade the schema')
    .option('--wait <seconds>', 'how long to wait for servers of an older storage format to stop', parseSeconds, 0);
  return withSettingFlags(command, storeSettings).action(async (flags: { wait: number }) => {
    const appliedIds = await migrateWithRetries(readSettings(storeSettings, process.env, flags), flags.wait * 1000);
    for (const id of appliedIds) console.log(`Applied ${id}`);
    console.log('The schema is up to date.');
  });
}

async function migrateWithRetries(settings: Parameters<typeof migrate>[0], timeoutMs: number): Promise<string[]> {
  let deadline: number | undefined;
  while (true) {
    try {
      return await migrate(settings);
    } catch (error) {
      if (!(error instanceof OldServersRunningError) || timeoutMs === 0) throw error;
      if (deadline === undefined) {
        deadline = performance.now() + timeoutMs;
        console.error(`Retrying for up to ${timeoutMs / 1000} s: ${error.message}`);
      } else if (performance.now() >= deadline) throw error;
    }
    await sleep(RETRY_INTERVAL_MS);
  }
}

function parseSeconds(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('Expected a non-negative integer.');
  return Number(text);
}
