import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import { variableOf } from './config.ts';
import { SetupError } from './errors.ts';

/** PEM text. Without `ca`, the system's authorities are trusted. */
export interface TlsFiles {
  ca?: string;
  cert?: string;
  key?: string;
}

/** Reads the files that the settings `<prefix>Ca`, `<prefix>Cert` and `<prefix>Key` name. */
export function readTlsFiles<Prefix extends string>(
  settings: Record<`${Prefix}${'Ca' | 'Cert' | 'Key'}`, string>,
  prefix: Prefix,
): TlsFiles {
  const [ca, cert, key] = (['Ca', 'Cert', 'Key'] as const).map((part) => {
    const name = `${prefix}${part}` as const;
    return settings[name] === '' ? undefined : readPem(name, settings[name]);
  });
  const pair = `${variableOf(`${prefix}Cert`)} and ${variableOf(`${prefix}Key`)}`;
  if (!cert !== !key) throw new SetupError(`${pair} must be set together`);
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    throw new SetupError(`${pair} are not a certificate and its key: ${(error as Error).message}`);
  }
  return { ...(ca && { ca }), ...(cert && { cert, key }) };
}

export function readPem(setting: string, path: string): string {
  let text: string;
  try {
    text = readFileSync(path, 'utf8');
  } catch (error) {
    throw new SetupError(`${variableOf(setting)} cannot be read: ${(error as Error).message}`);
  }
  if (!text.includes('-----BEGIN')) throw new SetupError(`${variableOf(setting)} is not a PEM file`);
  return text;
}
