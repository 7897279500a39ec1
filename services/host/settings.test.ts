import { expect, test } from 'vitest';
import { flagOf, variableOf } from '../platform/config.ts';
import { clientSettings, serverSettings } from './settings.ts';

function tableOf(settings) {
  const rows = Object.entries(settings).map(([name, { fallback, expects, help }]) => {
    const usual = fallback === '' ? '' : `\`${fallback}\``;
    return `| \`${variableOf(name)}\`, \`${flagOf(name)}\` | ${usual} | ${expects} | ${help} |`;
  });
  return ['| Setting | Default | Takes | Meaning |', '|---|---|---|---|', ...rows].join('\n');
}

test('docs/settings.md is what the declarations give', () =>
  expect(`# Settings

<!-- Written from services/host/settings.ts by: npm test -- settings --update -->

A flag beats a variable, which beats the default. A bad value stops start-up and names the setting.

## Server

For \`feedmesh serve\`. \`feedmesh migrate\` takes those that say where the data is.

${tableOf(serverSettings)}

## Client commands

${tableOf(clientSettings)}
`).toMatchFileSnapshot('../../docs/settings.md'));
