import { type DescField, type JsonObject, type JsonValue, toJson } from '@bufbuild/protobuf';
import { base64Decode } from '@bufbuild/protobuf/wire';
import { encodePathId, type GatewayRoute, hasBody, pathFieldsOf } from '../../services/gateway/route-table.ts';
import { invalidField } from '../errors.ts';
import type { Request } from '../request.ts';

/** Puts each given field in the path, the query, the body or a header, or else refuses the request. */
export function toHttpRequest(
  route: GatewayRoute,
  request: Request,
  headers: Headers,
): { target: string; body?: string } {
  const fields = encode(route, request);
  for (const field of route.method.input.fields) {
    const { localName, jsonName, name } = field;
    if (!(jsonName in fields) || route.accepts.includes(localName)) continue;
    if (localName !== route.actor) throw invalidField(name, 'can only be given by a backend, with an API key');
    if (fields[jsonName] !== subjectOf(headers))
      throw invalidField(name, 'must be left out, or be the user of the token');
    delete fields[jsonName];
  }
  let { path } = route;
  for (const [placeholder, field] of pathFieldsOf(route)) {
    path = path.replace(`{${placeholder}}`, toSegment(field, request[field.localName] as string));
    delete fields[field.jsonName];
  }
  if (hasBody(route)) {
    headers.set('content-type', 'application/json');
    return { target: path, body: JSON.stringify(fields) };
  }
  const query = new URLSearchParams(toParameters(fields, '')).toString();
  return { target: query ? `${path}?${query}` : path };
}

function encode({ method }: GatewayRoute, request: Request): JsonObject {
  try {
    return toJson(method.input, request) as JsonObject;
  } catch (error) {
    throw invalidField('request', `is not a valid ${method.input.name}: ${(error as Error).message}`);
  }
}

/** Rejects an empty `id`, because the path without that segment could match another route. */
function toSegment({ name }: DescField, id: string): string {
  if (id === '') throw invalidField(name, 'is required');
  return encodePathId(id);
}

function toParameters(value: JsonValue, name: string): [string, string][] {
  if (Array.isArray(value)) return value.flatMap((element) => toParameters(element, name));
  if (typeof value !== 'object' || value === null) return [[name, String(value)]];
  return Object.entries(value).flatMap(([key, inner]) => toParameters(inner, name ? `${name}.${key}` : key));
}

/** Only to catch a caller's mistake. The gateway checks the signature. */
function subjectOf(headers: Headers): unknown {
  try {
    const claims = headers.get('authorization')?.split('.')[1] ?? '';
    return JSON.parse(new TextDecoder().decode(base64Decode(claims))).sub;
  } catch {
    return undefined;
  }
}
