import { SetupError } from './errors.ts';

/**
 * The version of everything that the processes of a cluster share: rows, Redis values, jobs and internal calls.
 * Processes of different formats never run together. docs/upgrading.md says when to increment it.
 */
export const STORAGE_FORMAT = 2;

/** `migrate` cannot change the format, because servers of an older one are connected. */
export class OldServersRunningError extends SetupError {}
