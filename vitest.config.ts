import { defineConfig } from 'vitest/config';
import { listTestFiles, type TestProjectName } from './scripts/testing/projects.ts';

/** `deployments` becomes `DEPLOYMENTS` in the project's tests. Only a project with `cluster` starts the stores. */
function defineTestProject(name: TestProjectName, deployments: ('embedded' | 'cluster')[]) {
  return {
    extends: true as const,
    test: {
      name,
      include: listTestFiles(name),
      provide: { deployments },
      globalSetup: deployments.includes('cluster') ? ['scripts/testing/global-setup.ts'] : [],
    },
  };
}

export default defineConfig({
  test: {
    projects: [
      defineTestProject('unit', []),
      defineTestProject('embedded', ['embedded']),
      defineTestProject('cluster', ['cluster']),
      defineTestProject('release', ['embedded', 'cluster']),
    ],
    // Tests share the machine with Cassandra and the servers they launch, and schema changes take seconds.
    maxWorkers: 2,
    // Loading and warming the product anew for each file would cost more than most files' tests.
    isolate: false,
    testTimeout: 60_000,
    hookTimeout: 120_000,
    teardownTimeout: 60_000,
    expect: { poll: { timeout: 15_000 } },
  },
});
