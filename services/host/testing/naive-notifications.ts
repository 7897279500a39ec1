import { expect } from 'vitest';
import { MAX_ARRIVALS } from '../../notification/groups.ts';

const groupOf = ({ to, kind, postId, parentId = '' }) => [to, kind, postId, parentId].join();
const nameOf = (action) => [groupOf(action), action.userId, action.commentId].join();

/** Every action ever, in one array, from which each listing is worked out anew. */
export class NaiveNotifications {
  private readonly actions = [];
  private readonly mutes = new Set<string>();
  private now = 0;

  /** An action notifies the first time that it is made by a user who is not muted. */
  set(fields, isOn: boolean) {
    const known = this.actions.find((action) => nameOf(action) === nameOf(fields));
    const action = known ?? { ...fields, isOn: false, rangAt: 0 };
    if (!known) this.actions.push(action);
    if (isOn && !action.isOn && !action.rangAt && this.isWelcome(fields))
      Object.assign(action, { rangAt: this.now + 1, isSeen: false });
    if (action.isOn !== isOn) Object.assign(action, { isOn, madeAt: ++this.now });
  }

  mute(userId: string, targetId: string, isOn: boolean) {
    this.mutes[isOn ? 'add' : 'delete']([userId, targetId].join());
  }

  markSeen(userId: string) {
    for (const action of this.actions) if (action.to === userId) action.isSeen = true;
  }

  list(userId: string) {
    const rung = this.actions.filter(({ to, rangAt }) => to === userId && rangAt).sort((a, b) => b.rangAt - a.rangAt);
    return [...new Set(rung.map(groupOf))].flatMap((group) => {
      const all = this.actions.filter((action) => groupOf(action) === group);
      const visible = all.filter((action) => action.isOn && this.isWelcome(action)).sort((a, b) => b.madeAt - a.madeAt);
      if (visible.length === 0) return [];
      const actors = [...new Set(visible.map((action) => action.userId))];
      const unseen = all.filter(({ rangAt, isSeen }) => rangAt && !isSeen);
      const hasNews = unseen.some((action) => visible.includes(action));
      // Past what a group remembers, withdrawn actions may leave it unseen.
      const seen = !hasNews && unseen.length > MAX_ARRIVALS ? expect.any(Boolean) : !hasNews;
      const { kind, postId, commentId } = visible[0];
      return { kind, postId, commentId, actors: actors.slice(0, 3), actorCount: actors.length, seen };
    });
  }

  private isWelcome({ to, userId }) {
    return userId !== to && !this.mutes.has([to, userId].join());
  }
}
