import type { DescMessage, DescMethodUnary, MessageInitShape, MessageShape } from '@bufbuild/protobuf';
import { timestampMs } from '@bufbuild/protobuf/wkt';
import { Code } from '@connectrpc/connect';
import { GraphService } from '../../gen/feedmesh/v1/graph_pb.ts';
import { InteractionService } from '../../gen/feedmesh/v1/interaction_pb.ts';
import { PublishService } from '../../gen/feedmesh/v1/publish_pb.ts';
import { Fact, type History, type Post, type Write } from '../check/history.ts';
import type { Caller } from './caller.ts';

interface Plan {
  /** One write to a key is in flight at a time. Another is dropped. */
  key: string;
  effects: Write['effects'];
  /** For a write that is rightly NOT_FOUND if this user cannot see this post. */
  needs?: { userId: string; postId: string };
  onStart?(write: Write): void;
}

/** Makes writes, repeats each until it is answered, and enters them in the history. */
export class Writes {
  private readonly busy = new Set<string>();

  constructor(
    private readonly caller: Caller,
    private readonly history: History,
  ) {}

  async post(authorId: string, postId: string): Promise<void> {
    const { posts } = this.history;
    const reply = await this.write(
      PublishService.method.createPost,
      { authorId, postId, text: `The text of ${postId}` },
      {
        key: postId,
        effects: { [Fact.exists(postId)]: true },
        onStart: (write) => posts.set(postId, { id: postId, authorId, write, comments: [] }),
      },
    );
    const time = reply?.post?.createTime;
    if (time) (posts.get(postId) as Post).timeMs = timestampMs(time);
  }

  async delete({ id: postId, authorId }: Post): Promise<void> {
    const plan = { key: postId, effects: { [Fact.exists(postId)]: false } };
    await this.write(PublishService.method.deletePost, { authorId, postId }, plan);
  }

  async setFollow(userId: string, targetId: string, isOn: boolean): Promise<void> {
    if (isOn && (this.blocks(userId, targetId) || this.blocks(targetId, userId))) return;
    const plan = { key: pairKey(userId, targetId), effects: { [Fact.follows(userId, targetId)]: isOn } };
    if (isOn) await this.write(GraphService.method.follow, { userId, targetId }, plan);
    else await this.write(GraphService.method.unfollow, { userId, targetId }, plan);
  }

  async setBlock(userId: string, targetId: string, isOn: boolean): Promise<void> {
    const severed = { [Fact.follows(userId, targetId)]: false, [Fact.follows(targetId, userId)]: false };
    const effects = { [Fact.blocks(userId, targetId)]: isOn, ...(isOn ? severed : {}) };
    const plan = { key: pairKey(userId, targetId), effects };
    if (isOn) await this.write(GraphService.method.block, { userId, targetId }, plan);
    else await this.write(GraphService.method.unblock, { userId, targetId }, plan);
  }

  async setLike(userId: string, postId: string, isOn: boolean): Promise<void> {
    const [fact, request] = [Fact.likes(userId, postId), { userId, postId }];
    const plan = { key: fact, effects: { [fact]: isOn } };
    if (isOn) await this.write(InteractionService.method.like, request, { ...plan, needs: request });
    else await this.write(InteractionService.method.unlike, request, plan);
  }

  async comment(userId: string, post: Post, text: string): Promise<void> {
    const [fact, needs] = [Fact.comment(post.id, text), { userId, postId: post.id }];
    const plan = { key: fact, effects: { [fact]: true }, needs, onStart: () => post.comments.push(text) };
    await this.write(InteractionService.method.createComment, { ...needs, text, requestId: text }, plan);
  }

  blocks(userId: string, targetId: string): boolean {
    const now = performance.now();
    return this.history.mayBe(Fact.blocks(userId, targetId), true, { start: now, end: now });
  }

  private async write<Input extends DescMessage, Output extends DescMessage>(
    method: DescMethodUnary<Input, Output>,
    request: MessageInitShape<Input>,
    { key, effects, needs, onStart }: Plan,
  ): Promise<MessageShape<Output> | undefined> {
    const { history, busy } = this;
    if (busy.has(key)) return undefined;
    busy.add(key);
    const write = history.begin(effects, performance.now());
    onStart?.(write);
    const { reply, refusal, errors, start, end } = await this.caller.call(method, request, { insist: true });
    if (reply) write.end = end;
    if (refusal && errors.length === 0) history.withdraw(write);
    if (needs && refusal?.code === Code.NotFound) {
      const pages = [{ start, end, items: [], degraded: false, isLast: true }];
      history.readings.push({ kind: 'lookup', ...needs, pages });
    } else if (refusal) {
      history.refusals.push(`${method.name} ${JSON.stringify(request)}: ${refusal.message}`);
    }
    // A server may still be at work on an attempt that timed out, and could rightly put it after the key's next write.
    if (errors.every(({ code }) => code !== Code.DeadlineExceeded)) busy.delete(key);
    return reply;
  }
}

/** A block ends the follows both ways, so all that is between two users is one key. */
function pairKey(userId: string, targetId: string): string {
  return [userId, targetId].sort().join(' and ');
}
