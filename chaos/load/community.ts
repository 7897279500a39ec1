import { type Random, sample } from '../../bench/data/random.ts';
import { range } from '../../bench/load/drive.ts';

const USERS = 24;
const STARS = 2;
const ACQUAINTANCES = 8;

/** The users of one trial. They share nothing with another's, so that a violation belongs to one row. */
export interface Community {
  name: string;
  users: string[];
  /** Everyone may follow them, which puts them above the pull threshold. */
  stars: string[];
  /** Whom each user may follow or block. */
  circles: Map<string, string[]>;
}

export function createCommunity(name: string, random: Random, size = USERS): Community {
  const users = range(size).map((index) => `${name}/u${index}`);
  const [stars, others] = [users.slice(0, STARS), users.slice(STARS)];
  const circleOf = (user: string): string[] =>
    [...stars, ...sample(random, others, ACQUAINTANCES)].filter((other) => other !== user);
  return { name, users, stars, circles: new Map(users.map((user) => [user, circleOf(user)])) };
}
