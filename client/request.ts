import { create, type DescMessage, type Message, toBinary } from '@bufbuild/protobuf';
import { StructSchema } from '@bufbuild/protobuf/wkt';
import { invalidField } from './errors.ts';

export type Fields = Record<string, unknown>;
export type Request = Message & Fields;

/** Refuses what Protobuf would drop or alter without a word, such as a misspelt `visibility`. */
export function toRequest(schema: DescMessage, fields: Fields): Request {
  checkNames(schema, fields, '');
  const request = create(schema, { ...fields, $typeName: undefined }) as Request;
  try {
    toBinary(schema, request);
  } catch (error) {
    throw invalidField('request', `is not a valid ${schema.name}: ${(error as Error).message}`);
  }
  for (const field of schema.members) checkText(request[field.localName], field.name);
  return request;
}

/** Not `crypto.randomUUID`, which a page on plain HTTP lacks. */
export function newRequestId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, '0')).join('');
}

function checkNames(schema: DescMessage, fields: unknown, prefix: string): void {
  if (typeof fields !== 'object' || fields === null || schema.typeName === StructSchema.typeName) return;
  for (const [name, value] of Object.entries(fields)) {
    if (value === undefined || name === '$typeName' || name === '$unknown') continue;
    const member = schema.members.find(({ localName }) => localName === name);
    if (!member) throw invalidField(prefix + name, `is not a field of ${schema.name}`);
    const field = member.kind === 'oneof' ? member.fields.find(({ localName }) => localName === value?.case) : member;
    if (!field?.message || field.fieldKind === 'map') continue;
    for (const part of [field.oneof ? value.value : value].flat()) {
      checkNames(field.message, part, `${prefix}${field.name}.`);
    }
  }
}

/** Encoding turns half a surrogate pair into U+FFFD, which could make two users' ids one. */
function checkText(value: unknown, field: string): void {
  if (typeof value === 'string' && /\p{Surrogate}/u.test(value)) throw invalidField(field, 'is not valid Unicode');
  if (typeof value !== 'object' || value === null) return;
  for (const part of Object.entries(value).flat()) checkText(part, field);
}
