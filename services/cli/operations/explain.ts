import { Command } from 'commander';
import { Delivery, Verdict } from '../../../gen/feedmesh/v1/operations_pb.ts';
import type { Connect } from '../admin-client.ts';
import { quoted, Session } from './session.ts';

/** `feedmesh explain`. "Not in the feed" is an answer, so it exits with 0. */
export function createExplainCommand(connect: Connect): Command {
  return new Command('explain')
    .description('say why a post is or is not in a home timeline')
    .argument('<user>', "the reader's id")
    .argument('<post>', "the post's id")
    .action((userId: string, postId: string) =>
      Session.run(connect, async (session) => {
        const { inFeed, verdict, delivery, repostedBy, explanation } = await session.call((admin, options) =>
          admin.explain({ userId, postId }, options),
        );
        session.print(explanation);
        session.print(`in feed: ${inFeed ? 'yes' : 'no'}`);
        session.print(`verdict: ${Verdict[verdict] ?? verdict}`);
        if (inFeed) session.print(`delivery: ${Delivery[delivery] ?? delivery}`);
        if (repostedBy) session.print(`reposted by: ${quoted(repostedBy)}`);
      }),
    );
}
