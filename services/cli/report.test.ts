import { expect, test } from 'vitest';
import { Report } from './report.ts';

function shown(isTTY: boolean, use: (report: Report) => void): string {
  let output = '';
  use(new Report({ isTTY, write: (text) => (output += text) }));
  return output;
}

test('text from a file cannot control the terminal', () => {
  expect(shown(false, (report) => report.reject(3, '\x1b[2J\x9b\u202e\nzoë'))).toBe(
    'line 3: \\u001b[2J\\u009b\\u202e\\u000azoë\n',
  );
});

test('the bar is drawn only on a terminal, and stays under messages', () => {
  const use = (report: Report): void => {
    report.showProgress(50, 100);
    report.note('hello');
  };
  const bar = '[############------------] 50%  0 rows';
  expect(shown(false, use)).toBe('note: hello\n');
  expect(shown(true, use)).toBe(`\r\x1b[K${bar}\r\x1b[Knote: hello\n${bar}`);
});
