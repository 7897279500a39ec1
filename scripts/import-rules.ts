import { posix } from 'node:path';

const SERVICES = ['publish', 'timeline', 'interaction', 'ranking', 'graph', 'notification', 'admin', 'gateway'];
/** A layer may import those after it. */
const LAYERS = [['cli'], ['host'], SERVICES, ['hydration'], ['model'], ['platform'], ['gen']];
const DIRECTION = 'cli → host → a service → hydration → model → platform → gen';
/** What the folders that run in a browser may import. The two server files are pure data, shared to keep them equal. */
const BROWSER_IMPORTS: Record<string, string[]> = {
  client: ['client/', 'gen/', 'services/gateway/route-table.ts'],
  console: ['console/', 'client/', 'gen/', 'services/cli/demo-users.ts'],
};

// Paths here are relative to the project's root, with forward slashes.

export function isTestCode(path: string): boolean {
  return /\.test\.[jt]s$|(^|\/)testing\//.test(path);
}

/** Why a product file may not be at this path, if it may not. */
export function placementFault(file: string): string | undefined {
  if (/\/(utils|common)[./]/.test(file)) return 'name it after its job, not utils or common';
  if (!placeOf(file) && !browserImportsOf(file)) return `it is in no layer (${DIRECTION})`;
  return undefined;
}

/** Why a product file may not have this import, if it may not. */
export function importFault(file: string, specifier: string): string | undefined {
  if (/^(\/|file:)/.test(specifier)) return 'use a relative path';
  if (!specifier.startsWith('.')) return undefined;

  const target = posix.join(posix.dirname(file), specifier);
  if (isTestCode(target)) return 'product code may not import test code';
  const allowed = browserImportsOf(file);
  if (allowed) {
    return allowed.some((start) => target.startsWith(start)) ? undefined : `it may import only ${allowed.join(', ')}`;
  }
  const from = placeOf(file);
  const to = placeOf(target);
  if (!to) return 'product code may import only from the layers of services/ and from gen/';
  if (!from || from.folder === to.folder) return undefined;

  if (to.layer < from.layer) return `${from.folder} may not import ${to.folder} (${DIRECTION})`;
  if (to.layer === from.layer) return 'no service may import another: use its generated client';
  if (SERVICES.includes(to.folder) && target !== `services/${to.folder}/index.ts`) {
    return `from outside ${to.folder}, only its index.ts may be imported`;
  }
  return undefined;
}

function browserImportsOf(file: string): string[] | undefined {
  return BROWSER_IMPORTS[file.slice(0, file.indexOf('/'))];
}

function placeOf(path: string): { folder: string; layer: number } | undefined {
  const folder = path.startsWith('gen/') ? 'gen' : /^services\/(?!gen\/)([^/]+)\//.exec(path)?.[1];
  if (!folder) return undefined;
  const layer = LAYERS.findIndex((folders) => folders.includes(folder));
  return layer < 0 ? undefined : { folder, layer };
}
