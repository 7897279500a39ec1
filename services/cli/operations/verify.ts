import { Command } from 'commander';
import { type Finding, FindingKind } from '../../../gen/feedmesh/v1/operations_pb.ts';
import type { Connect } from '../admin-client.ts';
import { messageOf } from '../report.ts';
import { quoted, Session } from './session.ts';

interface VerifyOptions {
  user?: string;
  repair?: boolean;
}

const SUBJECTS: Partial<Record<FindingKind, string>> = {
  [FindingKind.FEED]: 'feed',
  [FindingKind.POST_COUNT]: 'count',
  [FindingKind.FOLLOWER_COUNT]: 'count',
};

/** `feedmesh verify`. It exits with 1 if anything is left wrong, or unchecked. */
export function createVerifyCommand(connect: Connect): Command {
  return new Command('verify')
    .description('compare feeds and counts with the rows that they come from')
    .option('--user <id>', "only this user's feed, follower count and posts")
    .option('--repair', 'mend what differs')
    .action((options: VerifyOptions) => Session.run(connect, (session) => verify(session, options)));
}

async function verify(session: Session, { user, repair }: VerifyOptions): Promise<void> {
  const total = { users: 0, posts: 0, wrong: 0, repaired: 0 };
  const summary = (): string =>
    `${total.users} users and ${total.posts} posts checked, ${total.wrong} wrong` +
    (repair ? `, ${total.repaired} repaired` : '');

  let pageToken = '';
  do {
    // The server refuses an empty id, so an unset shell variable does not widen the check to everyone.
    const request = { userId: user, everyone: user === undefined, repair, pageToken };
    const page = await session
      .call((admin, options) => admin.verify(request, options))
      .catch((error: unknown) => {
        throw new Error(`the check did not finish${pageToken && ` (${summary()})`}: ${messageOf(error)}`);
      });
    for (const finding of page.findings) session.print(lineOf(finding));
    total.users += page.usersChecked;
    total.posts += page.postsChecked;
    total.wrong += page.findings.length;
    total.repaired += page.findings.filter(({ repaired }) => repaired).length;
    pageToken = page.nextPageToken;
    if (pageToken && user === undefined) session.showProgress(summary());
  } while (pageToken);

  session.print(summary());
  if (total.repaired === total.wrong) return;
  if (!repair) session.note('run it again with --repair to mend them');
  process.exitCode = 1;
}

function lineOf({ kind, userId, postId, detail, repaired }: Finding): string {
  const subject = `${SUBJECTS[kind] ?? 'data'} of user ${quoted(userId)}${postId && `, post ${quoted(postId)}`}`;
  return `${repaired ? 'repaired' : 'wrong'}: ${subject}: ${detail}`;
}
