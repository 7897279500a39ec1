import type { TestProject } from 'vitest/node';
import { borrowStack, type StackEnv } from '../stack/stack.ts';

declare module 'vitest' {
  interface ProvidedContext {
    stack: StackEnv;
    deployments: ('embedded' | 'cluster')[];
  }
}

/** Gives tests `inject('stack')`. Servers that were already running are left running. */
export default async function setUp(project: TestProject): Promise<() => Promise<void>> {
  const { env, release } = await borrowStack({ forTests: true });
  project.provide('stack', env);
  return release;
}
