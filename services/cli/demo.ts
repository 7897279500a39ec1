import { setTimeout as sleep } from 'node:timers/promises';
import type { DescService } from '@bufbuild/protobuf';
import { timestampFromMs } from '@bufbuild/protobuf/wkt';
import type { Client } from '@connectrpc/connect';
import { AdminService, DeliveryMode } from '../../gen/feedmesh/v1/admin_pb.ts';
import { ErrorReason } from '../../gen/feedmesh/v1/error_pb.ts';
import { GraphService } from '../../gen/feedmesh/v1/graph_pb.ts';
import { InteractionService } from '../../gen/feedmesh/v1/interaction_pb.ts';
import { PublishService } from '../../gen/feedmesh/v1/publish_pb.ts';
import type { Server } from '../host/index.ts';
import { MINUTE_MS } from '../model/time.ts';
import { Failure } from '../platform/errors.ts';
import { createLocalClient } from '../platform/rpc/local-client.ts';
import { DEMO_READER, DEMO_USERS } from './demo-users.ts';

const MINUTES_APART = 47;

/** By the accounts that the reader follows, oldest first. */
const POSTS: Record<string, string[]> = {
  bakery: [
    'First loaves are out. The rye sold before we opened the door.',
    'Cardamom buns are back on Saturdays.',
    'Our starter turns nine today, and has never taken a holiday.',
    'Day-old bread is half price after four.',
    'The new oven came. It did not fit through the door.',
    'The new oven is in. So is a new door.',
  ],
  observatory: [
    'Clear skies tonight. The dome opens at nine.',
    'Four moons of Jupiter in a row, through the small telescope.',
    'Clouds. We are showing slides of clear skies instead.',
    'Counted 61 meteors in an hour from the car park.',
    'The mirror is away for a new coat of aluminium.',
    'Saturn never fails: someone asked if it was a sticker.',
  ],
  ferry: [
    'All crossings are on time.',
    'Fog in the sound. Expect twenty minutes of delay.',
    'Porpoises off the port side on the morning run.',
    'The summer timetable starts on Monday.',
    'Found on the upper deck: one cello.',
    'The cello has been collected.',
  ],
  library: [
    'A book came back today, 31 years late. No fine.',
    'The seed library is open: take some, bring some back in autumn.',
    'Story hour moves to the garden if it stays dry.',
    'New on the shelves: tide tables, bread, and the night sky.',
    'The reading room stays open until ten during exams.',
    'Someone finished the puzzle. We have put out a harder one.',
  ],
};

const FOLLOWED: string[] = Object.keys(POSTS);

const PAST_POSTS = Object.entries(POSTS).flatMap(([authorId, texts], place) =>
  texts.map((text, index) => {
    const age = (texts.length - index) * FOLLOWED.length - place;
    const createTime = timestampFromMs(Date.now() - age * MINUTES_APART * MINUTE_MS);
    return { id: `demo-${authorId}-${index + 1}`, authorId, kind: 'note', text, createTime };
  }),
);

const PAST_FOLLOWS = [DEMO_READER, ...FOLLOWED].flatMap((userId) =>
  FOLLOWED.filter((targetId) => targetId !== userId).map((targetId) => ({ userId, targetId })),
);

const PULLED_AUTHOR = 'ferry';
/** Delivery may be paused, or be another process's job. */
const DELIVERY_WAIT_MS = 5000;

const WELCOME = 'demo-welcome';
const HARVEST = 'demo-harvest';
/** Written live, as what is imported is not delivered, heats no board and notifies nobody. */
const NEWS = [
  { postId: HARVEST, authorId: 'garden', text: 'We grew too many courgettes again. They are by the gate. Please.' },
  {
    postId: 'demo-late-crossing',
    authorId: PULLED_AUTHOR,
    text: 'One more crossing at midnight on Friday, for the meteor shower. Tickets from @demo.',
    mentionedUserIds: [DEMO_READER],
  },
  {
    postId: WELCOME,
    authorId: DEMO_READER,
    text: 'The new walking map is here: six routes, and all end at the bakery.',
  },
];

const COMMENTS = [
  { postId: WELCOME, userId: 'bakery', text: 'We had no hand in this. We did supply the buns for the meeting.' },
  { postId: WELCOME, userId: 'library', text: 'Send us a box for the front desk?' },
  { postId: HARVEST, userId: 'bakery', text: 'Courgette loaf on Thursday, then.' },
  { postId: 'demo-ferry-6', userId: 'observatory', text: 'We had hoped to keep it for open nights.' },
];

/** What those who have played with the demo may have done to it. */
const MEDDLING = [
  ErrorReason.POST_DELETED,
  ErrorReason.POST_NOT_FOUND,
  ErrorReason.BLOCKED,
  ErrorReason.ACCOUNT_ERASED,
];

/** Loads a small town's accounts and a reader who follows most of them, as far as no earlier start did. */
export async function loadDemo({ routes }: Server): Promise<void> {
  const publish = createLocalClient(PublishService, routes);
  const admin = createLocalClient(AdminService, routes);
  const hasAny = async (postIds: string[]): Promise<boolean> =>
    (await publish.batchGetPosts({ postIds })).items.length > 0;

  if (!(await hasAny(PAST_POSTS.map(({ id }) => id)))) {
    await admin.bulkLoad({ loadId: 'demo', follows: PAST_FOLLOWS, posts: PAST_POSTS });
    await admin.finishBulkLoad({ loadId: 'demo' });
  }
  if (await hasAny(NEWS.map(({ postId }) => postId))) return;
  try {
    await playToday(routes);
  } catch (error) {
    if (!(error instanceof Failure && MEDDLING.includes(error.reason))) throw error;
  }
  await Promise.race([admin.waitForDelivery({}), sleep(DELIVERY_WAIT_MS, undefined, { ref: false })]);
}

async function playToday(routes: Server['routes']): Promise<void> {
  const createClientIfServed = <Service extends DescService>(service: Service): Client<Service> | undefined =>
    routes.some(({ method }) => method.parent === service) ? createLocalClient(service, routes) : undefined;
  const publish = createLocalClient(PublishService, routes);
  const graph = createClientIfServed(GraphService);
  const interaction = createClientIfServed(InteractionService);
  await createLocalClient(AdminService, routes).setDeliveryMode({ userId: PULLED_AUTHOR, mode: DeliveryMode.PULL });
  for (const post of NEWS) await publish.createPost({ ...post, kind: 'note' });
  await Promise.all(Object.entries(DEMO_USERS).map(([userId, name]) => graph?.updateProfile({ userId, name })));
  const others = Object.keys(DEMO_USERS).filter((userId) => userId !== DEMO_READER);
  await Promise.all(others.map((userId) => graph?.follow({ userId, targetId: DEMO_READER })));
  if (!interaction) return;

  // The reader does not follow the garden, so only this brings them its post.
  await publish.repost({ userId: 'library', postId: HARVEST });
  await publish.repost({ userId: 'observatory', postId: WELCOME });
  for (const comment of COMMENTS) await interaction.createComment({ ...comment, requestId: 'demo' });
  const likes = [
    ...PAST_POSTS.flatMap(({ id: postId, authorId }, index) =>
      FOLLOWED.filter((userId, place) => userId !== authorId && place < index % 5).map((userId) => ({
        userId,
        postId,
      })),
    ),
    ...FOLLOWED.map((userId) => ({ userId, postId: HARVEST })),
    ...others.map((userId) => ({ userId, postId: WELCOME })),
  ];
  await Promise.all(likes.map((like) => interaction.like(like)));
}
