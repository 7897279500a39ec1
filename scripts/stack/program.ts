import { rm } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import which from 'which';
import { cacheDirectory } from '../paths.ts';
import { fetchFromCondaForge } from './fetch-conda.ts';
import { fetchFromDebian } from './fetch-debian.ts';
import { withLock } from './lock.ts';
import { reportProgress } from './progress.ts';
import { run } from './run.ts';

/** A program that development needs, and the ways to get it. */
export interface Program {
  command: string;
  /** Names the program and the versions that will do. */
  requirement: string;
  versionFlag: string;
  acceptsVersion(major: number, minor: number): boolean;
  /** Searched after PATH. */
  otherDirectories?: string[];
  condaPackage?: string;
  debianPackages?: string[];
  /** Also fetch what those packages depend on and the system lacks, for a program with too many libraries to list. */
  withDependencies?: boolean;
  installAdvice: string;
}

/** The path of the program: an installed one if it will do, else one in the cache, fetched if need be. */
export async function ensureProgram(program: Program): Promise<string> {
  const path = [process.env.PATH, ...(program.otherDirectories ?? [])].join(delimiter);
  for (const installed of (await which(program.command, { path, all: true, nothrow: true })) ?? []) {
    if (await willDo(program, installed)) return installed;
  }

  const prefix = join(cacheDirectory, 'programs', program.command);
  const cached = join(prefix, 'bin', program.command);
  await withLock(prefix, async () => {
    if (!(await willDo(program, cached))) await fetchProgram(program, prefix, cached);
  });
  return cached;
}

async function willDo(program: Program, executable: string): Promise<boolean> {
  const output = await run(executable, [program.versionFlag]).catch(() => undefined);
  if (output === undefined) return false;
  // The JVM echoes its option variables first, and those may hold numbers.
  const [, major = 0, minor = 0] = /(\d+)[."](\d*)/.exec(output.replace(/^.*Picked up .*$/gm, '')) ?? [];
  return program.acceptsVersion(Number(major), Number(minor));
}

async function fetchProgram(program: Program, prefix: string, executable: string): Promise<void> {
  const { command, requirement, condaPackage, debianPackages, withDependencies = false } = program;
  const sources: { name: string; tool: string; fetch(): Promise<void> }[] = [];
  if (condaPackage) {
    sources.push({ name: 'conda-forge', tool: 'micromamba', fetch: () => fetchFromCondaForge(condaPackage, prefix) });
  }
  if (debianPackages) {
    const wanted = { packages: debianPackages, withDependencies };
    sources.push({ name: 'apt', tool: 'apt-get', fetch: () => fetchFromDebian(wanted, command, prefix) });
  }

  const failures: string[] = [];
  for (const { name, tool, fetch } of sources) {
    try {
      if (!(await which(tool, { nothrow: true }))) throw new Error(`${tool} is not installed`);
      reportProgress(`Fetching ${command} from ${name}`);
      await rm(prefix, { recursive: true, force: true });
      await fetch();
      if (await willDo(program, executable)) return;
      throw new Error(`its ${command} does not run here, or is not ${requirement}`);
    } catch (error) {
      failures.push(`From ${name}: ${(error as Error).message}`);
    }
  }
  throw new Error(
    [`${requirement} is needed and could not be fetched. ${program.installAdvice}`, ...failures].join('\n  '),
  );
}
