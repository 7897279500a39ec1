import { copyFile, cp, mkdir, readdir, rm } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { codeBlocksIn } from '../code-blocks.ts';
import { cacheDirectory, projectRoot } from '../paths.ts';
import { withLock } from './lock.ts';
import { ensureProgram, type Program } from './program.ts';
import { reportProgress } from './progress.ts';
import { run } from './run.ts';

const goProgram: Program = {
  command: 'go',
  requirement: 'Go 1.27 or later (to test the Go example)',
  versionFlag: 'version',
  acceptsVersion: (major, minor) => major > 1 || minor >= 27,
  otherDirectories: ['/usr/local/go/bin'],
  condaPackage: 'go-nocgo>=1.27',
  installAdvice: 'Install it with `brew install go`, or from go.dev.',
};

const protocProgram: Program = {
  command: 'protoc',
  requirement: 'protoc 3.15 or later (to test the Go example)',
  versionFlag: '--version',
  acceptsVersion: (major, minor) => major > 3 || (major === 3 && minor >= 15),
  condaPackage: 'libprotobuf=7.35.1',
  installAdvice: 'Install it with `sudo apt-get install protobuf-compiler libprotobuf-dev` or `brew install protobuf`.',
};

const pythonProgram: Program = {
  command: 'python3',
  requirement: 'Python 3.15 or later (to test the Python example)',
  versionFlag: '--version',
  acceptsVersion: (major, minor) => major === 3 && minor >= 15,
  condaPackage: 'python=3.15',
  installAdvice: 'Install it with `sudo apt-get install python3-venv` or `brew install python`.',
};

const TOOLS = {
  go: {
    programs: [goProgram, protocProgram],
    env: {
      CGO_ENABLED: '0',
      GOCACHE: join(cacheDirectory, 'go', 'build'),
      GOMODCACHE: join(cacheDirectory, 'go', 'modules'),
      // A module cache that can be deleted, and no time spent on optimising a program that makes four calls.
      GOFLAGS: "-modcacherw -buildvcs=false '-gcflags=all=-N -l -dwarf=false' -ldflags=-w",
    },
  },
  python: { programs: [pythonProgram], env: { PIP_DISABLE_PIP_VERSION_CHECK: '1' } },
};

/** What the READMEs' commands make and can use again. Generated code is not among it. */
const KEPT = ['bin', '.venv'];

export type Language = keyof typeof TOOLS;

export interface BuiltExample {
  /** Stands in for the root of the checkout. */
  root: string;
  /** Runs shell commands in the example's folder, and returns what they print. */
  shell(commands: string, env?: Record<string, string>): Promise<string>;
}

/** Runs the first block of an example's README on a copy in the cache, fetching the tools that it needs. */
export async function buildExampleClient(language: Language): Promise<BuiltExample> {
  const programs = await Promise.all(TOOLS[language].programs.map(ensureProgram));
  const PATH = [...programs.map((program) => dirname(program)), process.env.PATH].join(delimiter);
  const source = join(projectRoot, 'examples', language);
  const root = join(cacheDirectory, 'example-clients', language);
  const folder = join(root, 'examples', language);

  function shell(commands: string, env: Record<string, string> = {}): Promise<string> {
    const variables = Object.entries({ PATH, ...TOOLS[language].env, ...env }).map((pair) => pair.join('='));
    return run('env', [...variables, 'sh', '-ec', commands], folder);
  }

  const [setUp] = codeBlocksIn(join(source, 'README.md'));
  if (!setUp) throw new Error(`examples/${language}/README.md has no commands`);
  await withLock(root, async () => {
    await rm(join(root, 'proto'), { recursive: true, force: true });
    await cp(join(projectRoot, 'proto'), join(root, 'proto'), { recursive: true });
    await refreshCopy(source, folder);
    await shell(setUp.code);
  });
  return { root, shell };
}

/** Leaves the examples' tests only what a change has made stale. */
export async function ensureExampleClients(): Promise<void> {
  reportProgress('Building the Go and Python examples');
  await Promise.all([buildExampleClient('go'), buildExampleClient('python')]);
}

async function refreshCopy(source: string, copy: string): Promise<void> {
  await mkdir(copy, { recursive: true });
  for (const name of await readdir(copy)) {
    if (!KEPT.includes(name)) await rm(join(copy, name), { recursive: true });
  }
  for (const entry of await readdir(source, { withFileTypes: true })) {
    if (entry.isFile()) await copyFile(join(source, entry.name), join(copy, entry.name));
  }
}
