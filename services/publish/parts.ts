import type { Hydrator } from '../hydration/hydrator.ts';
import type { PageLimits } from '../model/fields.ts';
import type { Platform } from '../platform/platform.ts';
import type { ContentLimits } from './post-content.ts';
import type { PostWriter } from './post-writer.ts';
import type { PostStore } from './store/post-store.ts';

/** What Publish's use cases work with. */
export interface Parts {
  platform: Platform;
  store: PostStore;
  writer: PostWriter;
  hydrator: Hydrator;
  limits: ContentLimits & PageLimits;
}
