// Test projects: embedded
import { describe, expect, test, vi } from 'vitest';
import { freshIds } from '../../host/testing/deployment.ts';
import { fail, hold } from '../../host/testing/hold.ts';
import { runClientCommand, useLaunched } from '../../host/testing/launched.ts';
import { useWorld } from '../../host/testing/world.ts';
import { DEFAULT_RETRIES } from '../../platform/bus/bus.ts';
import { runCommand } from '../testing/run-command.ts';
import { createDeadLettersCommand } from './dead-letters.ts';
import { createExplainCommand } from './explain.ts';
import { createRebuildCommand } from './rebuild.ts';
import { createRolloutCommand } from './rollout.ts';
import { createVerifyCommand } from './verify.ts';

const ODD = '\x1b[2J\x9b\u202e\n"zoë"';
const ODD_AS_TEXT = String.raw`"\u001b[2J\u009b\u202e\n\"zoë\""`;

describe('the built command', () => {
  const server = useLaunched('embedded');

  test.each([
    [['explain', 'reader', 'post'], 'verdict: SHOWN\n'],
    [['verify'], '2 users and 1 posts checked, 0 wrong\n'],
    [['rebuild', '--all'], 'done: 100%, 1 inboxes rebuilt\n'],
    [['rollout', '10'], 'served from inboxes: 10% of readers\n'],
    [['dead-letters'], 'dead letters: 0\n'],
  ])('%j', async (args, line) => {
    await server.api.follow('reader', 'author');
    await server.api.post('author', { postId: 'post' });
    await server.api.walk('reader');
    await server.api.settle();
    expect(await runClientCommand(server, args)).toMatchObject({ code: 0, stdout: expect.stringContaining(line) });
  });

  test('says in one line that the key was refused', async () => {
    expect(await runClientCommand(server, ['verify'], { FEEDMESH_API_KEY: 'wrong' })).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/^error: the check did not finish: .*FEEDMESH_API_KEY.*\n$/),
    });
  });
});

describe('on stores that a test can break', () => {
  // No sweep, which would send a dead letter's job again by itself.
  const world = useWorld('embedded', { FEEDMESH_SWEEP_INTERVAL_MS: '600000' });
  const run = (create, ...args) =>
    runCommand(
      create(() => world.api.admin),
      args,
    );

  async function readerWithHole() {
    const { author } = freshIds();
    const reader = await world.createWarmReader(author);
    const post = await world.api.post(author);
    await world.settle();
    await world.stores.inboxes.remove([reader], await world.getPostKey(post));
    return { reader, post };
  }

  test('explain gives either answer with exit code 0, and prints an id as text', async () => {
    const { reader, author, stranger } = freshIds();
    const postId = await world.api.post(author);
    await world.api.follow(reader, ODD);
    await world.api.publish.repost({ userId: ODD, postId });
    await world.settle();
    const shown = await run(createExplainCommand, reader, postId);
    expect(shown).toMatchObject({ code: 0, stderr: '' });
    expect(shown.stdout.split('\n').slice(1)).toEqual([
      ...['in feed: yes', 'verdict: SHOWN', 'delivery: OUTBOX'],
      ...[`reposted by: ${ODD_AS_TEXT}`, ''],
    ]);
    expect(await run(createExplainCommand, stranger, postId)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^The reader follows neither .*\nin feed: no\nverdict: NOT_FOLLOWED\n$/),
    });
  });

  test('verify exits with 1 until all is repaired', async () => {
    const { reader, post } = await readerWithHole();
    const finding = `feed of user "${reader}", post "${post}": missing from the feed`;
    expect(await run(createVerifyCommand, '--user', reader)).toEqual({
      code: 1,
      stdout: `wrong: ${finding}\n1 users and 0 posts checked, 1 wrong\n`,
      stderr: expect.stringContaining('--repair'),
    });

    const losing = vi.spyOn(world.stores.inboxes, 'finishBuild');
    losing.mockImplementationOnce((userId, token, slice) => losing(userId, token, { ...slice, keys: [] }));
    expect(await run(createVerifyCommand, '--user', reader, '--repair')).toMatchObject({
      code: 1,
      stdout: `wrong: ${finding}\n1 users and 0 posts checked, 1 wrong, 0 repaired\n`,
    });

    const repaired = await run(createVerifyCommand, '--repair');
    expect(repaired).toMatchObject({ code: 0, stderr: expect.stringMatching(/^progress: \d+ users/) });
    expect(repaired.stdout.split('\n')).toEqual([
      `repaired: ${finding}`,
      expect.stringMatching(/ posts checked, 1 wrong, 1 repaired$/),
      '',
    ]);
  });

  test('rebuild mends one reader, and --all fails if it is cancelled', async () => {
    const { reader, post } = await readerWithHole();
    expect(await run(createRebuildCommand, '--status')).toMatchObject({ stdout: 'no rebuild is running\n' });
    expect(await run(createRebuildCommand, '--user', reader)).toMatchObject({ code: 0 });
    expect(await world.api.walk(reader)).toEqual([post]);

    const held = hold(world.stores.inboxes, 'beginBuild', { when: (userId) => userId === reader });
    const following = run(createRebuildCommand, '--all');
    await held.reached;
    await world.api.admin.cancelRebuild({});
    expect(await following).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('was cancelled at') });

    await world.api.admin.rebuildInbox({ everyone: true });
    expect((await run(createRebuildCommand, '--status')).stdout).toBe('running: 0%, 0 inboxes rebuilt\n');
    expect(await run(createRebuildCommand, '--cancel')).toMatchObject({ code: 0 });
    expect((await world.api.admin.getRebuild({})).progress.running).toBe(false);
  });

  test('rollout shows a step, and passes a closed gate only by force', async () => {
    const { reader } = await readerWithHole();
    await world.api.walk('sound');
    expect((await run(createRolloutCommand, '0')).code).toBe(0);
    for (const userId of [reader, 'sound', 'sound']) await world.api.admin.verify({ userId });
    expect((await run(createRolloutCommand)).stdout).toBe(
      'served from inboxes: 0% of readers\ncompared at this step: 3 feeds, 1 differed (33.3%)\nmay advance: no\n',
    );
    expect(await run(createRolloutCommand, '1')).toMatchObject({ code: 1, stderr: expect.stringContaining('1 in 3') });
    expect((await run(createRolloutCommand, '1%', '--new-users', '--force')).stdout).toContain(
      '1% of readers, and new users\n',
    );
    expect((await run(createRolloutCommand, '100', '--force')).stdout).toBe('served from inboxes: 100% of readers\n');
  });

  test('dead-letters lists jobs, and replays each once even if they fail again', async () => {
    const { bus, inboxes } = world.stores;
    vi.spyOn(DEFAULT_RETRIES, 'maxAttempts', 'get').mockReturnValue(1);
    fail(inboxes, 'push');
    await world.api.post(ODD, { postId: 'stuck' });
    await expect.poll(() => bus.countDeadLetters()).toBe(1);
    let attempts = 0;
    bus.consume('doomed', 100, () => Promise.reject(new Error(`attempt ${++attempts}`)));
    for (let job = 0; job < 1100; job++) await bus.publish('doomed', Buffer.of());
    await expect.poll(() => bus.countDeadLetters()).toBe(1101);

    expect((await run(createDeadLettersCommand)).stdout.split('\n')).toEqual([
      `inbox_small: user ${ODD_AS_TEXT}, post "stuck"`,
      ...Array(999).fill('doomed'),
      ...['dead letters: 1101, the oldest 1000 listed', ''],
    ]);
    expect(await run(createDeadLettersCommand, '--replay')).toMatchObject({ stdout: 'dead letters: 1101 replayed\n' });
    await expect.poll(() => bus.countDeadLetters()).toBe(1101);
    expect(attempts).toBe(2200);
  });

  test.each([
    ['give one of', createRebuildCommand, []],
    ['give one of', createRebuildCommand, ['--all', '--cancel']],
    ['user_id', createRebuildCommand, ['--user', '']],
    ['user_id', createVerifyCommand, ['--user', '']],
    ['post_id', createExplainCommand, ['reader', '']],
    ['from 0 to 100', createRolloutCommand, ['101']],
    ['from 0 to 100', createRolloutCommand, ['0.5']],
    ['from 0 to 100', createRolloutCommand, ['']],
    ['need a percent', createRolloutCommand, ['--new-users']],
  ])('bad arguments (%#) fail with "%s"', async (message, create, args) => {
    expect(await run(create, ...args)).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
  });
});
