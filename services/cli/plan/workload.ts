import { serverSettings } from '../../host/index.ts';
import { flagOf, type Setting } from '../../platform/config.ts';
import { SetupError } from '../../platform/errors.ts';
import { ESTIMATED } from './costs.ts';

const POWERS: Record<string, number> = { '': 0, k: 3, thousand: 3, m: 6, million: 6, b: 9, bn: 9, billion: 9 };
const QUANTITY = /^([1-9]\d{0,2}(?:[,_ ]\d{3})+|\d+)(\.\d+)?(?:e(\d{1,2})| ?([a-z]*))$/;
/** 600.000 is six hundred thousand in much of the world, and six hundred in the rest. */
const AMBIGUOUS = /^[1-9]\d{0,2}\.\d{3}$/;

/** Reads 5M, 1.5 million, 600k, 600,000 or 5e6. Undefined for anything else, and for what has two readings. */
export function parseQuantity(typed: string): number | undefined {
  const text = typed.trim().toLowerCase();
  const [, whole, fraction = '', exponent, suffix = ''] = QUANTITY.exec(text) ?? [];
  if (whole === undefined || AMBIGUOUS.test(text) || !Object.hasOwn(POWERS, suffix)) return undefined;
  // Multiplying would make 4.1M a fraction.
  return Number(`${whole.replace(/\D/g, '')}${fraction}e${exponent ?? POWERS[suffix]}`);
}

export function formatQuantity(value: number): string {
  return value.toLocaleString('en-US', value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
}

/** Without a fallback, an input is required or follows from others. */
type Input = Omit<Setting<number>, 'fallback'> & { fallback?: number };

const MOST = 1e11;
// The proportions of the load that Feedmesh is built for: 5M users, 600,000 posts and 3M likes a day.
const POSTS_PER_USER = 0.12;
const LIKES_PER_POST = 5;

function amount(min: number, max: number, example: string, help: string, fallback?: number): Input {
  const parse = (text: string): number | undefined => {
    const value = parseQuantity(text);
    return value !== undefined && value >= min && value <= max ? value : undefined;
  };
  const expects = `a number from ${formatQuantity(min)} to ${formatQuantity(max)}, such as ${example}`;
  return { help, fallback, parse, expects };
}

/** Only whole ones, as 0.5 may mean half. */
function percent(min: number, help: string, fallback: number): Input {
  const parse = (text: string): number | undefined => {
    const value = Number(/^(\d+) ?%?$/.exec(text.trim())?.[1]);
    return value >= min && value <= 100 ? value : undefined;
  };
  return { help, fallback, parse, expects: `a whole percentage from ${min} to 100, such as 50%` };
}

export const INPUTS = {
  dailyUsers: amount(1, MOST, '5M or 600,000', 'Users who read in a day. Required.'),
  activeUsers: amount(1, MOST, '8M', 'Users who read in a week, and so have an inbox. By default the daily users.'),
  refreshes: amount(0, 100_000, '50', 'Pages that a daily user reads in a day.', 50),
  posts: amount(0, MOST, '600k or 600,000', `Posts and reposts a day. By default ${POSTS_PER_USER} a daily user.`),
  likes: amount(0, MOST, '3M', `Likes and other reactions a day. By default ${LIKES_PER_POST} a post.`),
  followers: amount(0, MOST, '200', "An author's active followers, on average.", 200),
  maxFollowers: amount(0, MOST, '10M', "The biggest account's followers. By default the average."),
  pulledFollows: amount(0, 50_000, '5', 'Accounts above the threshold that a reader follows, if there are any.', 5),
  peakFactor: amount(1, 1000, '3 or 2.5', "The peak rate over the day's average.", 3),
  ranked: percent(0, 'The percentage of pages that are ranked first pages.', 0),
  gateway: percent(0, 'The percentage of pages that go through the gateway, as JSON.', 100),
  itemBytes: amount(1, 1e6, '500 or 2k', "A page's item in Protobuf.", ESTIMATED.itemBytes.value),
  utilization: percent(1, 'How busy a replica may be at the peak, in percent.', 50),
  deliverySeconds: amount(1, 3600, '10', 'How long the fan-out of one post may take.', 10),
  pageSize: serverSettings.pageSize,
  inboxCap: serverSettings.inboxCap,
  replication: { ...serverSettings.replication, help: 'Copies of each row in Cassandra.', fallback: 3 },
} satisfies Record<string, Input>;

export type Workload = Record<keyof typeof INPUTS, number>;

export function readWorkload(flags: Record<string, unknown>): Workload {
  const entries = Object.entries(INPUTS).map(([name, { parse, expects, fallback }]) => {
    if (flags[name] === undefined) return [name, fallback];
    const value = parse(String(flags[name]));
    if (value === undefined) throw new SetupError(`${flagOf(name)} must be ${expects}`);
    return [name, value];
  });
  const workload = Object.fromEntries(entries) as Workload;
  if (!workload.dailyUsers) throw new SetupError('--daily-users is required, as in: feedmesh plan --daily-users 5M');
  workload.activeUsers ??= workload.dailyUsers;
  workload.posts ??= workload.dailyUsers * POSTS_PER_USER;
  workload.likes ??= workload.posts * LIKES_PER_POST;
  workload.maxFollowers ??= workload.followers;

  if (workload.activeUsers < workload.dailyUsers) throw new SetupError('--active-users must be at least --daily-users');
  if (workload.maxFollowers < workload.followers) {
    throw new SetupError(
      `--max-followers must be at least --followers, which is ${formatQuantity(workload.followers)}`,
    );
  }
  return workload;
}
