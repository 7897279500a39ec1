import type { Hydrator } from '../hydration/hydrator.ts';
import type { PageLimits } from '../model/fields.ts';
import type { TokenCipher } from '../platform/token-cipher/token-cipher.ts';
import type { ReactionBackfill } from './backfill.ts';
import type { ReactionWriter } from './reaction-writer.ts';
import type { InteractionStore } from './store/interaction-store.ts';

/** What Interaction's use cases work with. */
export interface Parts {
  store: InteractionStore;
  writer: ReactionWriter;
  backfill: ReactionBackfill;
  hydrator: Hydrator;
  limits: PageLimits & { maxTextBytes: number };
  tokenCipher: TokenCipher;
}
