import type { Command } from 'commander';
import { flagOf, type Settings, variableOf } from '../platform/config.ts';

/** Gives the command a flag for each setting. `readSettings` does the parsing, so that flags and variables agree. */
export function withSettingFlags(command: Command, settings: Settings): Command {
  for (const [name, { help, fallback }] of Object.entries(settings)) {
    const usual = fallback === '' ? '' : `, default ${fallback}`;
    command.option(`${flagOf(name)} <value>`, `${help} (${variableOf(name)}${usual})`);
  }
  return command;
}
