import { type DescEnum, type DescField, type DescMessage, type JsonObject, ScalarType } from '@bufbuild/protobuf';
import { ErrorReasonSchema } from '../../gen/feedmesh/v1/error_pb.ts';
import type { Endpoint } from './endpoints.ts';
import { EVENT_STREAM_TYPE } from './event-stream.ts';
import { PROBLEM_TYPE } from './problem.ts';
import { hasBody, isStream, pathFieldsOf } from './route-table.ts';
import { openFieldsIn } from './rpc-request.ts';

export const OPENAPI_PATH = '/v1/openapi.json';

const TEXT = { type: 'string' };
const WELL_KNOWN: Record<string, JsonObject> = {
  'google.protobuf.Timestamp': { type: 'string', format: 'date-time' },
  'google.protobuf.Duration': { type: 'string', pattern: '^-?\\d+(\\.\\d+)?s$' },
  'google.protobuf.FieldMask': { type: 'string', description: 'camelCase field names, with commas between.' },
  'google.protobuf.Struct': { type: 'object', additionalProperties: true },
};
const SCALARS: Partial<Record<ScalarType, JsonObject>> = {
  [ScalarType.STRING]: { type: 'string' },
  [ScalarType.BOOL]: { type: 'boolean' },
  [ScalarType.INT32]: { type: 'integer', format: 'int32' },
  [ScalarType.UINT32]: { type: 'integer', minimum: 0 },
  [ScalarType.DOUBLE]: { type: 'number' },
};

/** OpenAPI 3.1 for exactly these endpoints. It is all ASCII. */
export function openApiOf(endpoints: Endpoint[]): JsonObject {
  const schemas = new JsonSchemas();
  const paths: Record<string, JsonObject> = {};
  for (const endpoint of endpoints)
    paths[endpoint.path] = { ...paths[endpoint.path], [endpoint.verb.toLowerCase()]: operationOf(endpoint, schemas) };
  return {
    openapi: '3.1.0',
    info: {
      title: 'Feedmesh gateway',
      version: '1',
      description: "The acting user is the token's `sub`. Responses leave out fields that are false, 0 or empty.",
    },
    security: [{ userToken: [] }],
    paths,
    components: {
      securitySchemes: {
        userToken: { type: 'http', scheme: 'bearer', bearerFormat: 'JWT' },
        userTokenInQuery: { type: 'apiKey', in: 'query', name: 'access_token' },
      },
      responses: { Problem: problemResponse(schemas) },
      schemas: schemas.named,
    },
  };
}

function operationOf(endpoint: Endpoint, schemas: JsonSchemas): JsonObject {
  const { name, method, openFields } = endpoint;
  const schema = schemas.ofMessage(method.output);
  const events = { ...TEXT, description: "Each event's data is JSON, as in `x-event-data`.", 'x-event-data': schema };
  const content: JsonObject = isStream(endpoint)
    ? { [EVENT_STREAM_TYPE]: { schema: events } }
    : { 'application/json': { schema } };
  const operation: JsonObject = {
    operationId: name,
    summary: method.name.replace(/(?<=.)[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`),
    description: `Calls ${method.parent.typeName}/${method.name}. Rate limit: ${endpoint.limit}.`,
    tags: [method.parent.name.replace(/Service$/, '')],
    parameters: parametersOf(endpoint, schemas),
    responses: { 200: { description: 'Success.', content }, default: { $ref: '#/components/responses/Problem' } },
  };
  if (hasBody(endpoint) && openFields.length > 0)
    operation.requestBody = { content: { 'application/json': { schema: schemas.ofInput(openFields) } } };
  if (isStream(endpoint)) operation.security = [{ userToken: [] }, { userTokenInQuery: [] }];
  return operation;
}

function parametersOf(endpoint: Endpoint, schemas: JsonSchemas): JsonObject[] {
  const inPath = pathFieldsOf(endpoint).map(([name]) => ({ name, in: 'path', required: true, schema: TEXT }));
  const inQuery = (hasBody(endpoint) ? [] : endpoint.openFields).flatMap((field) =>
    (openFieldsIn(field) ?? [field]).map((leaf) => ({
      name: leaf === field ? field.name : `${field.name}.${leaf.name}`,
      in: 'query',
      schema: schemas.ofField(leaf, true),
    })),
  );
  const headers = [endpoint.accepts.includes('requestId') && 'Idempotency-Key', isStream(endpoint) && 'Last-Event-ID'];
  return [...inPath, ...inQuery, ...headers.filter(Boolean).map((name) => ({ name, in: 'header', schema: TEXT }))];
}

function problemResponse(schemas: JsonSchemas): JsonObject {
  const always = {
    type: TEXT,
    title: TEXT,
    status: { type: 'integer' },
    detail: TEXT,
    code: TEXT,
    reason: schemas.ofEnum(ErrorReasonSchema),
  };
  const problem = { type: 'object', required: Object.keys(always), properties: { ...always, field: TEXT } };
  return {
    description: 'Any error.',
    headers: { 'Retry-After': { description: 'Seconds to wait, with 429 and some 503.', schema: { type: 'integer' } } },
    content: { [PROBLEM_TYPE]: { schema: schemas.refer('Problem', () => problem) } },
  };
}

/** JSON Schemas of Protobuf JSON. Those that are referred to gather in `named`. */
class JsonSchemas {
  readonly named: Record<string, JsonObject> = {};

  ofMessage(message: DescMessage): JsonObject {
    return (
      WELL_KNOWN[message.typeName] ??
      this.refer(message.name, () => objectOf(message.fields, (field) => this.ofField(field, false)))
    );
  }

  ofEnum({ name, values }: DescEnum): JsonObject {
    return this.refer(name, () => ({ type: 'string', enum: values.map((value) => value.name) }));
  }

  /** An object that has these fields of a request, and no others. */
  ofInput(fields: DescField[]): JsonObject {
    return { ...objectOf(fields, (field) => this.ofField(field, true)), additionalProperties: false };
  }

  ofField(field: DescField, isInput: boolean): JsonObject {
    const value = this.ofValue(field, isInput);
    if (field.fieldKind === 'list') return { type: 'array', items: value };
    return field.fieldKind === 'map' ? { type: 'object', additionalProperties: value } : value;
  }

  refer(name: string, make: () => JsonObject): JsonObject {
    if (!this.named[name]) {
      // A message may hold itself.
      this.named[name] = {};
      this.named[name] = make();
    }
    return { $ref: `#/components/schemas/${name}` };
  }

  private ofValue(field: DescField, isInput: boolean): JsonObject {
    const open = isInput && openFieldsIn(field);
    if (open) return this.refer(`${field.message?.name}Input`, () => this.ofInput(open));
    if (field.message) return this.ofMessage(field.message);
    if (field.enum) return this.ofEnum(field.enum);
    const schema = SCALARS[field.scalar as ScalarType];
    if (!schema) throw new Error(`${field} has a type without a JSON Schema`);
    return schema;
  }
}

function objectOf(fields: DescField[], schemaOf: (field: DescField) => JsonObject): JsonObject {
  return { type: 'object', properties: Object.fromEntries(fields.map((field) => [field.jsonName, schemaOf(field)])) };
}
