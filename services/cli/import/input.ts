import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { type FileHandle, open, stat, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { messageOf, type Report, systemMessageOf } from '../report.ts';
import { ImportError } from './errors.ts';
import type { Line } from './lines.ts';

const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);

/** The bytes of a file, or of standard input for `-`, unzipped if need be. Progress counts the bytes as stored. */
export async function* readBytes(path: string, onProgress: Report['showProgress']): AsyncGenerator<Buffer> {
  const name = path === '-' ? 'standard input' : path;
  try {
    const totalBytes = path === '-' ? undefined : (await stat(path)).size || undefined;
    const source = path === '-' ? process.stdin : createReadStream(path);
    yield* gunzipIfZipped(source, (bytesRead) => onProgress(bytesRead, totalBytes));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'Z_BUF_ERROR') throw new ImportError(`${name} is a truncated gzip file`);
    if (code?.startsWith('Z_')) throw new ImportError(`${name} is a damaged gzip file: ${messageOf(error)}`);
    throw new ImportError(`cannot read ${name}: ${systemMessageOf(error)}`);
  }
}

/** Reads a regular file a second time. Returns undefined for a pipe or an inherited file descriptor. */
export async function reopenFile(path: string): Promise<AsyncIterable<Buffer> | undefined> {
  const isRegularFile = path !== '-' && !/^\/dev\/(?:stdin|fd\/)/.test(path) && (await stat(path)).isFile();
  return isRegularFile ? readBytes(path, () => {}) : undefined;
}

async function* gunzipIfZipped(source: Readable, onRead: (bytesRead: number) => void): AsyncGenerator<Buffer> {
  try {
    // A pipe may deliver the magic number one byte at a time.
    let head = Buffer.alloc(0);
    for await (const chunk of source.iterator({ destroyOnReturn: false })) {
      head = Buffer.concat([head, chunk]);
      if (head.length >= GZIP_MAGIC.length) break;
    }
    async function* stored(): AsyncGenerator<Buffer> {
      let bytesRead = head.length;
      yield head;
      for await (const chunk of source) {
        bytesRead += chunk.length;
        onRead(bytesRead);
        yield chunk;
      }
    }
    const isZipped = head.subarray(0, GZIP_MAGIC.length).equals(GZIP_MAGIC);
    // Errors surface through the returned stream, so the callback has nothing to do.
    yield* isZipped ? pipeline(stored, createGunzip(), () => {}) : stored();
  } finally {
    source.destroy();
  }
}

/**
 * Returns an open temporary copy of input that can be read only once, such as a pipe.
 * The file is unlinked before it is written, so that no data remains if the process is killed.
 */
export async function spoolLines(lineGroups: AsyncIterable<Line[]>): Promise<FileHandle> {
  const path = join(tmpdir(), `feedmesh-import-${randomUUID()}`);
  let file: FileHandle | undefined;
  try {
    file = await open(path, 'wx+', 0o600);
    await unlink(path);
    for await (const lines of lineGroups)
      await file.appendFile(lines.map(({ text, ending }) => text + ending).join(''));
  } catch (error) {
    await file?.close();
    if (error instanceof ImportError) throw error;
    throw new ImportError(
      `cannot copy the input to ${tmpdir()} to detect its dialect: ${systemMessageOf(error)}; set TMPDIR or --dialect`,
    );
  }
  return file;
}
