import { expect, test } from 'vitest';
import { parseProjectHeader } from './projects.ts';

test('a test file belongs to the projects in its header, or to unit', () => {
  expect(parseProjectHeader('a.test.ts', '// Test projects: embedded, cluster\n')).toEqual(['embedded', 'cluster']);
  expect(parseProjectHeader('a.test.ts', "import 'vitest';\n")).toEqual(['unit']);
});

test('a misspelt project name is an error, so that no file is left out of the run', () => {
  expect(() => parseProjectHeader('a.test.ts', '// Test projects: embeded\n')).toThrow(/a\.test\.ts .*'embeded'/);
});
