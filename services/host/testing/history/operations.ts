import { DeliveryMode } from '../../../../gen/feedmesh/v1/admin_pb.ts';
import type { History } from './history.ts';

const { AUTO, PUSH, PULL } = DeliveryMode;

/** What operators and failures do. None of it may change what a read returns. */
export function operations(history: History, reads) {
  const { admin } = history.writer;

  return {
    setMode: ({ user }) => admin.setDeliveryMode({ userId: user, mode: history.dice.pick([AUTO, AUTO, PUSH, PULL]) }),
    goDormant: ({ user }) => history.controls.makeDormant(user),
    flushCaches() {
      history.isSettled = false;
      return history.controls.flushCaches();
    },
    pause: () => admin.pauseDelivery({}),
    resume: () => admin.resumeDelivery({}),
    async settle(scene) {
      // The reader takes in counts that are about to be stale.
      await reads.batchGetPosts(scene);
      await admin.resumeDelivery({});
      await admin.waitForDelivery({});
      history.isSettled = true;
      for (const read of ['batchGetPosts', 'followCounts', 'home', 'comments']) await reads[read](scene);
    },
  };
}
