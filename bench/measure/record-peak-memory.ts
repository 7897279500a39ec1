// Preloaded into a command with --import, as its peak memory can no longer be read once it has ended.
import { writeFileSync } from 'node:fs';
import { peakMegabytesOf } from './process.ts';

const file = process.env.BENCH_PEAK_MEMORY_FILE;
if (file) process.on('exit', () => writeFileSync(file, String(peakMegabytesOf(process.pid))));
