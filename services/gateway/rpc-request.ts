import type { IncomingHttpHeaders } from 'node:http';
import {
  type DescField,
  type DescMessage,
  fromJson,
  type JsonObject,
  type JsonValue,
  type Message,
  ScalarType,
} from '@bufbuild/protobuf';
import type { FieldMask } from '@bufbuild/protobuf/wkt';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import { checkSize, invalidField } from '../model/fields.ts';
import { Failure, malformed } from '../platform/errors.ts';
import { isJsonObject } from './body.ts';
import type { Endpoint, Match } from './endpoints.ts';
import { hasBody, isStream, NESTED_ACCEPTS, unescapeDotSegment } from './route-table.ts';

/** No call takes more, and a body has room for so many that decoding them would hold up the process. */
const MAX_LIST = 1000;

export type Query = [name: string, value: string][];

/** What an end user sent. */
export interface Given {
  query: Query;
  body: JsonObject;
  headers: IncomingHttpHeaders;
}

export type RpcRequest = Message & Record<string, unknown> & { updateMask?: FieldMask };

/** The fields that an end user may give inside this one. Undefined if JSON shows it as a plain value. */
export function openFieldsIn({ message }: DescField): DescField[] | undefined {
  if (!message || message.typeName.startsWith('google.protobuf.')) return undefined;
  return message.fields.filter(({ localName }) => NESTED_ACCEPTS[message.typeName]?.includes(localName));
}

/** The service's request. Nothing gets into it but the path's ids, the table's open fields and the acting user. */
export function rpcRequestOf({ endpoint, ids }: Match, userId: string, { query, body, headers }: Given): RpcRequest {
  const { method, openFields, pathFields, actor } = endpoint;
  const misplaced = hasBody(endpoint) ? query[0]?.[0] : Object.keys(body)[0];
  if (misplaced !== undefined) {
    const place = hasBody(endpoint) ? 'the query: this route takes a JSON body' : 'a body: this route takes a query';
    throw invalidField(shortened(misplaced), `cannot be given in ${place}`);
  }
  const json = hasBody(endpoint) ? checkBody(body, openFields) : jsonOfQuery(query, openFields);
  const request = parse(method.input, json);
  for (const path of request.updateMask?.paths ?? []) checkMaskPath(path, openFields);
  for (const [index, { name, localName }] of pathFields.entries())
    request[localName] = decodePart(name, unescapeDotSegment(ids[index] as string));
  addHeaders(request, endpoint, headers);
  if (actor) request[actor] = userId;
  return request;
}

function findField(open: DescField[], name: string, parent = ''): DescField {
  const field = open.find((candidate) => candidate.name === name || candidate.jsonName === name);
  if (field) return field;
  const takes = open.map((candidate) => candidate.name).join(', ') || 'no fields';
  throw invalidField(shortened(parent + name), `cannot be given by an end user here; this takes ${takes}`);
}

function checkBody(body: JsonObject, open: DescField[], parent = ''): JsonObject {
  for (const [name, value] of Object.entries(body)) {
    const field = findField(open, name, parent);
    if (Array.isArray(value)) checkSize(parent + field.name, value.length, MAX_LIST, 'items');
    const inner = openFieldsIn(field);
    if (inner) for (const each of [value].flat().filter(isJsonObject)) checkBody(each, inner, `${field.name}.`);
  }
  return body;
}

/** Naming a field in a mask clears it, which is as much as setting it. */
function checkMaskPath(path: string, open: DescField[]): void {
  const editable = open.map(({ name }) => name).filter((name) => name !== 'update_mask');
  if (!editable.includes(path)) throw invalidField('update_mask', `must name some of ${editable.join(', ')}`);
}

function jsonOfQuery(query: Query, open: DescField[]): JsonObject {
  const json: JsonObject = {};
  for (const [name, text] of query) {
    const dot = name.indexOf('.');
    const field = findField(open, dot < 0 ? name : name.slice(0, dot));
    const inner = openFieldsIn(field);
    if (dot < 0) addValue(json, field, text);
    else {
      json[field.name] ??= {};
      const nested = json[field.name];
      if (!inner) throw invalidField(field.name, 'has no fields of its own');
      if (!isJsonObject(nested)) throw invalidField(field.name, 'is given twice');
      addValue(nested, findField(inner, name.slice(dot + 1), `${field.name}.`), text);
    }
  }
  return json;
}

function addValue(json: JsonObject, field: DescField, text: string): void {
  const { name } = field;
  const isFlag = field.scalar === ScalarType.BOOL && (text === 'true' || text === 'false');
  const value = isFlag ? text === 'true' : text;
  if (field.fieldKind === 'list') {
    json[name] ??= [];
    (json[name] as JsonValue[]).push(value);
  } else if (name in json) throw invalidField(name, 'is given twice');
  else json[name] = value;
}

function parse(schema: DescMessage, json: JsonObject): RpcRequest {
  try {
    return fromJson(schema, json) as RpcRequest;
  } catch (error) {
    // The library's error does not give the field in a form to rely on.
    const [name] = Object.entries(json).find(([key, value]) => !isValid(schema, { [key]: value })) ?? [];
    const field = schema.fields.find((each) => each.name === name || each.jsonName === name);
    throw new Failure(
      ErrorReason.INVALID_FIELD,
      malformed(schema.name, (error as Error).message).rawMessage,
      field?.name,
    );
  }
}

function isValid(schema: DescMessage, json: JsonObject): boolean {
  try {
    fromJson(schema, json);
    return true;
  } catch {
    return false;
  }
}

function addHeaders(request: RpcRequest, endpoint: Endpoint, headers: IncomingHttpHeaders): void {
  const { 'idempotency-key': key, 'last-event-id': lastEventId } = headers;
  if (key && endpoint.accepts.includes('requestId')) {
    if (request.requestId && request.requestId !== key)
      throw invalidField('request_id', 'differs from Idempotency-Key');
    request.requestId = key;
  }
  // EventSource comes back with its first URL, whose token is older than this one.
  if (lastEventId && isStream(endpoint)) request.resumeToken = lastEventId;
}

/** Strict, where `URLSearchParams` would turn a bad escape into another user's id. */
function decodePart(field: string, part: string): string {
  try {
    if (/^[ -~]*$/.test(part)) return decodeURIComponent(part);
  } catch {
    // Refused below.
  }
  throw invalidField(field, 'is not percent-encoded UTF-8');
}

export function parseQuery(search: string): Query {
  return search
    .split('&')
    .filter(Boolean)
    .map((pair) => {
      const [given = '', ...value] = pair.replaceAll('+', ' ').split('=');
      const name = decodePart('a parameter name', given);
      return [name, decodePart(shortened(name), value.join('='))];
    });
}

/** For naming in an error what the caller made up. */
function shortened(name: string): string {
  return name.slice(0, 100).toWellFormed();
}
