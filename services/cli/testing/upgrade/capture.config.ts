import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['services/cli/testing/upgrade/capture.ts'],
    globalSetup: ['scripts/testing/global-setup.ts'],
    provide: { deployments: ['embedded', 'cluster'] },
    testTimeout: 300_000,
    expect: { poll: { timeout: 60_000 } },
  },
});
