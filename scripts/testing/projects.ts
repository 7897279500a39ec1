import { globSync, readFileSync } from 'node:fs';

export const TEST_PROJECTS = ['unit', 'embedded', 'cluster', 'release'] as const;
export type TestProjectName = (typeof TEST_PROJECTS)[number];

const HEADER = /^\/\/ Test projects: (.+)/;

/** The projects that the first line of a test file names. A file without that line belongs to `unit`. */
export function parseProjectHeader(path: string, source: string): TestProjectName[] {
  const names = HEADER.exec(source)?.[1]?.split(', ') ?? ['unit'];
  const unknownName = names.find((name) => !TEST_PROJECTS.includes(name as TestProjectName));
  if (unknownName !== undefined)
    throw new Error(`${path} names the test project '${unknownName}'; expected one of ${TEST_PROJECTS.join(', ')}`);
  return names as TestProjectName[];
}

/** The test files under the working directory that belong to `project`. */
export function listTestFiles(project: TestProjectName): string[] {
  return globSync('**/*.test.ts', { exclude: ['**/node_modules', 'dist', '.cache'] }).filter((path) =>
    parseProjectHeader(path, readFileSync(path, 'utf8')).includes(project),
  );
}
