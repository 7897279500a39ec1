import { create, fromBinary, ScalarType, toBinary, toJson } from '@bufbuild/protobuf';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { GetHomeTimelineResponseSchema } from '../../gen/feedmesh/v1/timeline_pb.ts';
import { JsonWriter } from './json-writer.ts';
import { GATEWAY_ROUTES } from './route-table.ts';

const texts = fc.oneof(
  fc.constantFrom('', 'token-A_1', 'a\n', '"\\', '\uFEFFa', '\u2028', '__proto__', 'x'.repeat(200)),
  fc.string({ unit: 'binary', maxLength: 5 }),
);
const numbers = fc.oneof(fc.nat(2), fc.nat(300), fc.nat());
const scalars = {
  [ScalarType.STRING]: texts,
  [ScalarType.BOOL]: fc.boolean(),
  [ScalarType.UINT32]: numbers,
  [ScalarType.DOUBLE]: fc.double(),
};
const times = fc.record({ seconds: fc.bigInt(0n, 10n ** 10n), nanos: fc.nat(999_999_999) });
const wellKnown = { Timestamp: times, Duration: times, Struct: fc.constantFrom({}, { a: [1, null, { é: true }] }) };

function fieldsOf(schema, depth) {
  const fields = schema.fields.filter(({ message }) => depth > 0 || !message);
  const entries = fields.map((field) => {
    const value = field.message
      ? (wellKnown[field.message.name] ?? fieldsOf(field.message, depth - 1))
      : (scalars[field.scalar] ?? fc.nat(9));
    if (field.fieldKind === 'map') return [field.localName, fc.dictionary(fc.constantFrom('a', 'é'), value)];
    return [field.localName, field.fieldKind === 'list' ? fc.array(value, { maxLength: 3 }) : value];
  });
  return fc.record(Object.fromEntries(entries), { requiredKeys: [] });
}

const parse = (json) => JSON.parse(Buffer.from(json, 'latin1').toString());
const byLibrary = (schema, bytes) => JSON.parse(JSON.stringify(toJson(schema, fromBinary(schema, bytes))));

test.each([
  ['roomy', 2 ** 24],
  ['tiny', 2000],
])(
  'with a %s cache, every response is written as the library writes it, also when joined from several',
  async (_, size) => {
    const writer = new JsonWriter(size);
    for (const { output } of GATEWAY_ROUTES.map(({ method }) => method).filter(
      ({ output }) => output.fields.length > 0,
    )) {
      const property = fc.property(fc.array(fieldsOf(output, 4), { minLength: 1, maxLength: 2 }), (parts) => {
        const encoded = parts.map((fields) => toBinary(output, create(output, fields)));
        const bytes = Buffer.concat(encoded);
        const written = writer.write(output, bytes);
        expect(parse(written)).toEqual(byLibrary(output, bytes));
        expect(written).not.toMatch(/[\r\n]/);
        expect(writer.write(output, bytes)).toBe(written);
        expect(parse(writer.write(output, parts[0]))).toEqual(byLibrary(output, encoded[0]));
      });
      await fc.assert(property, { seed: 1, numRuns: 25 });
    }
  },
);

test.each([
  ['defaults that are spelt out', [0x0a, 0, 0x12, 0, 0x20, 0, 0x28, 0]],
  ['a default between the elements of a list', [0x0a, 0, 0x28, 0, 0x0a, 0]],
  ['a field that is not known', [0x0a, 2, 0x78, 1, 0xa0, 0x06, 1]],
  ['an enum value that is not known', [0x20, 0xc8, 0x01]],
  ["an item's counts in two parts", [0x0a, 8, 0x1a, 2, 0x08, 1, 0x1a, 2, 0x10, 2]],
])('%s', (_, bytes) => {
  const written = new JsonWriter(2 ** 20).write(GetHomeTimelineResponseSchema, Buffer.from(bytes));
  expect(parse(written)).toEqual(byLibrary(GetHomeTimelineResponseSchema, Buffer.from(bytes)));
});

test('a reply that is cut short is an error', () => {
  const write = (bytes) => () => new JsonWriter(2 ** 20).write(GetHomeTimelineResponseSchema, Buffer.from(bytes));
  expect(write([0x12, 5, 0x61])).toThrow();
  expect(write([0x12])).toThrow();
});
