import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import type { RebuildProgress } from '../../../gen/feedmesh/v1/operations_pb.ts';
import type { Connect } from '../admin-client.ts';
import { quoted, Session } from './session.ts';

const POLL_INTERVAL_MS = 500;

interface RebuildOptions {
  user?: string;
  all?: boolean;
  status?: boolean;
  cancel?: boolean;
}

/** `feedmesh rebuild`. With `--all` it exits with 1 if the rebuild is cancelled. */
export function createRebuildCommand(connect: Connect): Command {
  return new Command('rebuild')
    .description('build inboxes anew, while feeds stay whole')
    .usage('(--user <id> | --all | --status | --cancel) [options]')
    .option('--user <id>', "this reader's inbox and persistent timeline")
    .option('--all', "every recent reader's inbox, and wait for the end; joins a rebuild that is running")
    .option('--status', 'show how far the rebuild of all has got')
    .option('--cancel', 'stop the rebuild of all')
    .action((options: RebuildOptions) => Session.run(connect, (session) => rebuild(session, options)));
}

async function rebuild(session: Session, { user, all, status, cancel }: RebuildOptions): Promise<void> {
  if ([user, all, status, cancel].filter((given) => given !== undefined).length !== 1)
    throw new Error('give one of --user, --all, --status and --cancel');
  if (all) return rebuildAll(session);
  if (user !== undefined) {
    await session.call((admin, options) => admin.rebuildInbox({ userId: user }, options));
    return session.print(`rebuilt the inbox of ${quoted(user)}`);
  }
  const { progress } = await (cancel
    ? session.call((admin, options) => admin.cancelRebuild({}, options))
    : session.call((admin, options) => admin.getRebuild({}, options)));
  session.print(stateOf(progress));
}

async function rebuildAll(session: Session): Promise<void> {
  let { progress } = await session.call((admin, options) => admin.rebuildInbox({ everyone: true }, options));
  session.note('the rebuild goes on if this command ends; "feedmesh rebuild --cancel" stops it');
  while (progress?.running) {
    session.showProgress(extentOf(progress));
    await sleep(POLL_INTERVAL_MS);
    ({ progress } = await session.call((admin, options) => admin.getRebuild({}, options)));
  }
  if (progress?.percent !== 100) throw new Error(`the rebuild was cancelled at ${extentOf(progress)}`);
  session.print(stateOf(progress));
}

function stateOf(progress: RebuildProgress | undefined): string {
  if (progress?.running) return `running: ${extentOf(progress)}`;
  if (progress?.percent === 100) return `done: ${extentOf(progress)}`;
  // One that was cancelled before it got anywhere looks like none.
  return progress?.percent || progress?.inboxes ? `cancelled: ${extentOf(progress)}` : 'no rebuild is running';
}

function extentOf(progress: RebuildProgress | undefined): string {
  return `${progress?.percent ?? 0}%, ${progress?.inboxes ?? 0} inboxes rebuilt`;
}
