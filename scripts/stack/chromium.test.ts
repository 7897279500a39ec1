// Test projects: release
import { expect, test } from 'vitest';
import { ensureChromium } from './chromium.ts';

test('a browser that is named is used, and one that is missing fails with advice', async () => {
  expect(await ensureChromium(process.execPath)).toBe(process.execPath);
  await expect(ensureChromium('/no/such/browser')).rejects.toThrow(
    /CHROME_BIN names \/no\/such\/browser.*apt-get install/,
  );
});
