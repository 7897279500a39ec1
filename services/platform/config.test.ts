import { expect, test } from 'vitest';
import { flagOf, integer, readSettings, someOf, text, variableOf } from './config.ts';
import { SetupError } from './errors.ts';

const settings = {
  maxPageSize: integer(20, 0, 100, ''),
  redis: text('', /^redis:\/\/\S+$/, 'redis://…', ''),
  roles: someOf(['read', 'write'], ''),
};

test('the flag and the variable come from the name', () => {
  expect([flagOf('maxPageSize'), variableOf('maxPageSize')]).toEqual(['--max-page-size', 'FEEDMESH_MAX_PAGE_SIZE']);
});

test('a flag beats a variable, which beats the default, and an empty variable is unset', () => {
  const env = { FEEDMESH_MAX_PAGE_SIZE: '100', FEEDMESH_REDIS: 'redis://a', FEEDMESH_ROLES: '' };
  expect(readSettings(settings, {})).toEqual({ maxPageSize: 20, redis: '', roles: ['read', 'write'] });
  expect(readSettings(settings, env)).toEqual({ maxPageSize: 100, redis: 'redis://a', roles: ['read', 'write'] });
  expect(readSettings(settings, env, { maxPageSize: '0', roles: 'write, read' })).toEqual({
    maxPageSize: 0,
    redis: 'redis://a',
    roles: ['write', 'read'],
  });
});

test.each(['0', '101', '-1', '1.5', '1e1', '0x10', ' 5', '5s'])('%j is not a whole number from 1 to 100', (value) => {
  expect(integer(20, 1, 100, '').parse(value)).toBeUndefined();
});

test.each([
  ['FEEDMESH_MAX_PAGE_SIZE', 'many', '(--max-page-size) must be a whole number from 0 to 100'],
  ['FEEDMESH_REDIS', 'http://user:secret@host', '(--redis) must be redis://…'],
  ['FEEDMESH_ROLES', 'read,cook', '(--roles) must be some of read,write'],
  ['FEEDMESH_ROLES', 'read,', '(--roles) must be some of read,write'],
])('%s=%s is refused by name, without repeating the value', (variable, value, rest) => {
  expect(() => readSettings(settings, { [variable]: value })).toThrow(new SetupError(`${variable} ${rest}`));
});
