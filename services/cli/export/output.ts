import { randomBytes } from 'node:crypto';
import { open, realpath, rename, rm, stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import { systemMessageOf } from '../report.ts';

/** An export holds private posts, bookmarks and blocks. */
const OWNER_ONLY = 0o600;

/** Writes to a file, or to standard output for `-`. A file appears, or replaces an older one, only once it is whole. */
export async function writeOutput(path: string, text: AsyncIterable<string>): Promise<void> {
  try {
    await (path === '-' ? writeStdout(text) : writeWhole(path, text));
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).syscall) throw error;
    throw new Error(`cannot write ${path === '-' ? 'standard output' : path}: ${systemMessageOf(error)}`);
  }
}

/** Waits for each chunk, because a pipeline into a stream that stays open returns before the last one is written. */
async function writeStdout(text: AsyncIterable<string>): Promise<void> {
  // The write's callback gets the same error.
  process.stdout.on('error', () => {});
  for await (const chunk of text) {
    await new Promise<void>((resolve, reject) =>
      process.stdout.write(chunk, (error) => (error ? reject(error) : resolve())),
    );
  }
}

async function writeWhole(path: string, text: AsyncIterable<string>): Promise<void> {
  async function write(file: string, flush: boolean): Promise<void> {
    const stream = (await open(file, 'w', OWNER_ONLY)).createWriteStream({ flush });
    await (path.endsWith('.gz') ? pipeline(text, createGzip(), stream) : pipeline(text, stream));
  }

  const existing = await stat(path).catch(() => undefined);
  // A rename would put a file in the place of a pipe or a device.
  if (existing && !existing.isFile()) return write(path, false);
  const target = existing ? await realpath(path) : path;
  const partial = `${target}.${randomBytes(4).toString('hex')}.partial`;
  try {
    await write(partial, true);
    await rename(partial, target);
  } catch (error) {
    await rm(partial, { force: true });
    throw error;
  }
}
