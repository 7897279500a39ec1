import { Command } from 'commander';
import type { Connect } from '../admin-client.ts';
import { quoted, Session } from './session.ts';

/** The most that the server takes in a call. */
const LETTERS_A_CALL = 1000;

/** `feedmesh dead-letters`. */
export function createDeadLettersCommand(connect: Connect): Command {
  return new Command('dead-letters')
    .description('list the jobs that failed every attempt, oldest first')
    .option('--replay', 'put them all back in their queues')
    .action(({ replay }: { replay?: boolean }) => Session.run(connect, replay ? replayAll : list));
}

async function list(session: Session): Promise<void> {
  const { deadLetters, total } = await session.call((admin, options) =>
    admin.listDeadLetters({ limit: LETTERS_A_CALL }, options),
  );
  for (const { queue, userId, postId } of deadLetters)
    session.print(`${queue}${userId && `: user ${quoted(userId)}`}${postId && `, post ${quoted(postId)}`}`);
  const listed = total > deadLetters.length ? `, the oldest ${deadLetters.length} listed` : '';
  session.print(`dead letters: ${total}${listed}`);
}

/** Only as many as there were at the start, as a job that still fails comes back. */
async function replayAll(session: Session): Promise<void> {
  const { total } = await session.call((admin, options) => admin.listDeadLetters({ limit: 1 }, options));
  let done = 0;
  while (done < total) {
    const limit = Math.min(LETTERS_A_CALL, total - done);
    const { replayed } = await session.call((admin, options) => admin.replayDeadLetters({ limit }, options));
    if (replayed === 0) break;
    done += replayed;
    if (done < total) session.showProgress(`${done} of ${total} replayed`);
  }
  session.print(`dead letters: ${done} replayed`);
}
