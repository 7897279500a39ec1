import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { brotliCompressSync, brotliDecompressSync } from 'node:zlib';

const getFileUrl = (release, name) => new URL(`./released/${release}/${name}`, import.meta.url);

export const readFixtureFile = (release, name) => readFile(getFileUrl(release, name));

/** A Cassandra parameter or a job is a Buffer, a Date or plain JSON. */
function encodeValue(key, value) {
  const original = this[key];
  if (original instanceof Uint8Array) return { $bytes: Buffer.from(original).toString('base64') };
  if (original instanceof Date) return { $date: original.getTime() };
  if (original === undefined && Array.isArray(this)) return { $unset: true };
  return value;
}

function decodeValue(_key, value) {
  if (value?.$bytes !== undefined) return Buffer.from(value.$bytes, 'base64');
  if (value?.$date !== undefined) return new Date(value.$date);
  return value?.$unset ? undefined : value;
}

export async function readFixture(release, name) {
  return JSON.parse(brotliDecompressSync(await readFixtureFile(release, `${name}.json.br`)).toString(), decodeValue);
}

export async function writeFixture(release, name, content) {
  await mkdir(getFileUrl(release, ''), { recursive: true });
  await writeFile(getFileUrl(release, `${name}.json.br`), brotliCompressSync(JSON.stringify(content, encodeValue)));
}

/** Replies as they are kept in a fixture. */
export const toPlainJson = (value) =>
  JSON.parse(JSON.stringify(value, (_, each) => (typeof each === 'bigint' ? `${each}` : each)));
