import type { FileHandle } from 'node:fs/promises';

/** Reads `file` from its start. Not `createReadStream`, which closes the file if its consumer stops early. */
export async function* readChunks(file: FileHandle, chunkBytes: number = 2 ** 20): AsyncIterable<Buffer> {
  for (let position = 0; ;) {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(chunkBytes), 0, chunkBytes, position);
    if (bytesRead === 0) return;
    yield buffer.subarray(0, bytesRead);
    position += bytesRead;
  }
}
