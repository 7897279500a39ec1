import { expect, test } from 'vitest';
import { AccountStatus } from '../../gen/feedmesh/v1/graph_pb.ts';
import { PostStatus, Visibility } from '../../gen/feedmesh/v1/post_pb.ts';
import { maySee, PRESENCE, PROFILE } from './visibility.ts';

const { ACTIVE, SUSPENDED, ERASED } = AccountStatus;
const UNKNOWN = 99;

const account = (id, fields = {}) => ({ id, isPrivate: false, status: ACTIVE, blocks: new Set(), ...fields });
const viewer = (id, fields = {}) => ({ ...account(id), follows: new Set(), mutes: new Set(), ...fields });
const post = (visibility, status = PostStatus.PUBLISHED) => ({ visibility, status });

const theOwner = new Set(['owner']);
// Those who block, are blocked or mute also follow, so that nothing else explains what they miss.
const VIEWERS = [
  viewer('owner'),
  viewer('follower', { follows: theOwner }),
  viewer('muter', { follows: theOwner, mutes: theOwner }),
  viewer('blocker', { follows: theOwner, blocks: theOwner }),
  viewer('blocked', { follows: theOwner }),
  viewer('stranger', { follows: new Set(['other']), mutes: new Set(['other']), blocks: new Set(['other']) }),
  viewer(''),
  viewer('suspended follower', { follows: theOwner, status: SUSPENDED }),
  viewer('erased follower', { follows: theOwner, status: ERASED }),
];
const EVERYONE = ['owner', 'follower', 'stranger', '', 'suspended follower', 'erased follower'];
const FOLLOWERS = ['owner', 'follower'];

test.each([
  ['a public post', {}, post(Visibility.PUBLIC), EVERYONE],
  ['a post for followers', {}, post(Visibility.FOLLOWERS), FOLLOWERS],
  ['a private post', {}, post(Visibility.PRIVATE), ['owner']],
  ['a post in review', {}, post(Visibility.PUBLIC, PostStatus.IN_REVIEW), ['owner']],
  ['a hidden post', {}, post(Visibility.PUBLIC, PostStatus.HIDDEN), []],
  ['a profile', {}, PROFILE, EVERYONE],
  ["a private account's public post", { isPrivate: true }, post(Visibility.PUBLIC), FOLLOWERS],
  ["a private account's private post", { isPrivate: true }, post(Visibility.PRIVATE), ['owner']],
  ["a private account's profile", { isPrivate: true }, PROFILE, FOLLOWERS],
  ["a private account's presence", { isPrivate: true }, PRESENCE, EVERYONE],
  ["a suspended account's post", { status: SUSPENDED }, post(Visibility.PUBLIC), ['owner']],
  ["a suspended account's presence", { status: SUSPENDED }, PRESENCE, ['owner']],
  ["an erased account's post", { status: ERASED }, post(Visibility.PUBLIC), []],
  ["an erased account's presence", { status: ERASED }, PRESENCE, []],
  ['a post of no visibility', {}, post(Visibility.UNSPECIFIED), ['owner']],
  ['a post of an unknown visibility', {}, post(UNKNOWN), ['owner']],
  ['a post of an unknown status', {}, post(Visibility.PUBLIC, UNKNOWN), []],
  ['a post by an account of an unknown status', { status: UNKNOWN }, post(Visibility.PUBLIC), []],
])('who sees %s', (_, fields, thing, expected) => {
  const owner = account('owner', { blocks: new Set(['blocked']), ...fields });
  const seenBy = (isNamed) => VIEWERS.filter((each) => maySee(each, owner, thing, isNamed)).map(({ id }) => id);
  expect(seenBy(false)).toEqual(expected);
  // Asking for it by name lifts a mute, and nothing else.
  expect(seenBy(true)).toEqual(expected.flatMap((id) => (id === 'follower' ? [id, 'muter'] : [id])));
});

test('nobody sees a post whose account could not be loaded', () => {
  expect(VIEWERS.filter((each) => maySee(each, undefined, post(Visibility.PUBLIC), true))).toEqual([]);
});
