import type { DescField } from '@bufbuild/protobuf';
import { variableOf } from '../platform/config.ts';
import { SetupError } from '../platform/errors.ts';
import type { Route } from '../platform/rpc/routes.ts';
import { GATEWAY_ROUTES, type GatewayRoute, pathFieldsOf } from './route-table.ts';

/** A line of the table that this process serves. */
export interface Endpoint extends GatewayRoute {
  route: Route;
  pathFields: DescField[];
  /** What may be given in the query or the body. */
  openFields: DescField[];
}

export interface Match {
  endpoint: Endpoint;
  /** One for each of `pathFields`, still percent-encoded. */
  ids: string[];
}

/** Leaves out what is turned off, and the routes of a service that is neither here nor at a known address. */
export function endpointsOf(routes: Route[], routesOff: string): Endpoint[] {
  const off = routesOff.split(/, ?/).filter(Boolean);
  const unknown = off.find((name) => !GATEWAY_ROUTES.some((line) => line.name === name));
  if (unknown) {
    const names = GATEWAY_ROUTES.map(({ name }) => name).join(', ');
    throw new SetupError(`${variableOf('routesOff')} names ${unknown}, which is not one of ${names}`);
  }
  return GATEWAY_ROUTES.flatMap((line: GatewayRoute) => {
    const route = routes.find(({ method }) => method === line.method);
    if (!route || off.includes(line.name)) return [];
    const pathFields = pathFieldsOf(line).map(([, field]) => field);
    const openFields = line.method.input.fields.filter(
      (field) => line.accepts.includes(field.localName) && !pathFields.includes(field),
    );
    return [{ ...line, route, pathFields, openFields }];
  });
}

/** Paths are matched as they were sent: an encoded slash is part of an id, and dots mean nothing. */
export function createRouter(endpoints: Endpoint[]): (verb: string, path: string) => Match | undefined {
  const fixed = new Map<string, Match>();
  const patterns: [RegExp, Endpoint][] = [];
  for (const endpoint of endpoints) {
    const line = `${endpoint.verb} ${endpoint.path}`;
    if (endpoint.pathFields.length === 0) fixed.set(line, { endpoint, ids: [] });
    else patterns.push([new RegExp(`^${line.replace(/\{\w+\}/g, '([^/]+)')}$`), endpoint]);
  }
  return (verb, path) => {
    const line = `${verb} ${path}`;
    const match = fixed.get(line);
    if (match) return match;
    for (const [pattern, endpoint] of patterns) {
      const ids = pattern.exec(line)?.slice(1);
      if (ids) return { endpoint, ids };
    }
    return undefined;
  };
}
