import { Command } from 'commander';
import { readKeptKey, signingSettings, signToken, storeSettings } from '../host/index.ts';
import { isId, MAX_ID_BYTES } from '../model/fields.ts';
import { readSettings, variableOf } from '../platform/config.ts';
import { SetupError } from '../platform/errors.ts';
import { withSettingFlags } from './setting-flags.ts';

const SECONDS_IN: Record<string, number> = { '': 1, s: 1, m: 60, h: 3600, d: 86_400 };
const tokenSettings = { ...signingSettings, dataDir: storeSettings.dataDir };

/** `feedmesh token`. It signs with the server's secret, and calls no server. */
export function createTokenCommand(): Command {
  const command = new Command('token')
    .description("print an end user's token for the gateway, for development")
    .argument('<user>', 'the user that it acts as')
    .option('--expires <time>', 'how long it lasts, such as 90s, 15m, 12h or 7d', '1h');
  return withSettingFlags(command, tokenSettings).action(async (user: string, flags: Record<string, unknown>) => {
    const settings = readSettings(tokenSettings, process.env, flags);
    if (!isId(user)) throw new SetupError(`a user id has 1 to ${MAX_ID_BYTES} bytes`);
    const [, amount, unit = ''] = /^([1-9]\d{0,8})([smhd]?)$/.exec(String(flags.expires)) ?? [];
    if (!amount) throw new SetupError('--expires must be a time such as 90s, 15m, 12h or 7d');
    const jwtSecret = settings.jwtSecret || readKeptKey(settings.dataDir, 'jwt-secret');
    if (!jwtSecret) {
      const ways = `set ${variableOf('jwtSecret')}, or start an embedded server on ${settings.dataDir} first`;
      throw new SetupError(`there is no secret to sign with: ${ways}`);
    }
    console.log(await signToken({ ...settings, jwtSecret }, user, Number(amount) * (SECONDS_IN[unit] as number)));
  });
}
