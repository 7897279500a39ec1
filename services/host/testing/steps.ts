import { expect } from 'vitest';
import { NO_BYTES } from '../../platform/bytes.ts';
import { ROWS_A_STEP } from '../../platform/sections.ts';

const MAX_STEPS = 1000;

/** Takes a section to its end, and checks that no step is larger than it may be. */
export async function itemsOf(section) {
  const all = [];
  for (let cursor = NO_BYTES, steps = 0; steps === 0 || cursor.length > 0; steps++) {
    if (steps > MAX_STEPS) throw new Error('the section does not end');
    const step = await section(cursor);
    expect(step.items.length).toBeLessThanOrEqual(ROWS_A_STEP);
    all.push(...step.items);
    // As it would come back over the wire.
    cursor = new Uint8Array(step.cursor);
  }
  return all;
}
