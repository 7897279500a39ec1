import { Command, InvalidArgumentError } from 'commander';
import type { Connect } from '../admin-client.ts';
import { Session } from './session.ts';

interface RolloutOptions {
  newUsers?: boolean;
  force?: boolean;
}

/** `feedmesh rollout`. It exits with 1 if the gate refuses the step. */
export function createRolloutCommand(connect: Connect): Command {
  return new Command('rollout')
    .description('show or change the share of readers served from inboxes; the others are served by pull')
    .argument('[percent]', 'the new share, from 0 to 100', parsePercent)
    .option('--new-users', 'also those who follow their first account from now on; repeat it at each step')
    .option('--force', 'advance without enough matching comparisons')
    .action((percent: number | undefined, options: RolloutOptions) =>
      Session.run(connect, (session) => rollOut(session, percent, options)),
    );
}

async function rollOut(
  session: Session,
  percent: number | undefined,
  { newUsers, force }: RolloutOptions,
): Promise<void> {
  if (percent === undefined && (newUsers || force)) throw new Error('--new-users and --force need a percent');
  const { rollout } = await (percent === undefined
    ? session.call((admin, options) => admin.getRollout({}, options))
    : session.call((admin, options) => admin.setRollout({ percent, newUsers, force }, options)));
  if (!rollout) throw new Error('the server did not say where the roll-out stands');

  session.print(`served from inboxes: ${rollout.percent}% of readers${rollout.newUsers ? ', and new users' : ''}`);
  if (rollout.percent === 100) return;
  const rate = Number((100 * rollout.mismatchRate).toPrecision(3));
  session.print(`compared at this step: ${rollout.compared} feeds, ${rollout.mismatched} differed (${rate}%)`);
  session.print(`may advance: ${rollout.mayAdvance ? 'yes' : 'no'}`);
}

function parsePercent(value: string): number {
  const percent = Number(/^(\d+)%?$/.exec(value)?.[1]);
  if (!(percent <= 100)) throw new InvalidArgumentError('It must be a whole number from 0 to 100.');
  return percent;
}
