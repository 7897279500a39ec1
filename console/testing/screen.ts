import type { Locator, Page } from 'playwright-core';
import { expect } from 'vitest';

export const button = (within: Page | Locator, name: string | RegExp) =>
  within.getByRole('button', { name, exact: true });
export const panel = (page: Page, name: string | RegExp) => page.getByRole('region', { name });
export const post = (page: Page, text: string) => page.getByRole('article').filter({ hasText: text });

/** Waits until what the locator finds, taken together, reads as asserted. */
export const expectText = (locator: Locator) =>
  expect.poll(async () => (await locator.allTextContents()).join('\n').trim(), { interval: 20 });
export const expectCount = (locator: Locator) => expect.poll(() => locator.count(), { interval: 20 });
export const expectFeed = (page: Page) =>
  expect.poll(() => page.locator('.posts .post-main > .text').allTextContents(), { interval: 20 });

export async function enter(within: Page | Locator, label: string, text: string) {
  await within.getByLabel(label).fill(text);
  await within.getByLabel(label).press('Enter');
}

export async function write(page: Page, text: string) {
  await page.getByLabel('Post text').fill(text);
  await button(page, 'Post').click();
}

export const isTooWide = (page: Page) => page.evaluate(() => document.documentElement.scrollWidth > innerWidth);
