import { createRandom, pick } from './random.ts';

const WORDS = `the a of and to in is that for it on with this was just my our new today really finally about after
  morning weekend coffee release train city match album garden meeting photo thread weather recipe concert project
  reading walking shipped thinking watching amazing quiet long early better café naïve Zürich 東京 🎉 ☕ #launch #news`.split(
  /\s+/,
);
const MIN_TEXT_BYTES = 100;
const MAX_TEXT_BYTES = 200;
const MEDIA_SHARE = 0.25;

export interface Picture {
  uri: string;
  type: string;
  width: number;
  height: number;
  alt: string;
}

export interface Content {
  kind: string;
  text: string;
  media: Picture[];
}

/** Content depends on the id alone, so any post in any reply can be checked without keeping a copy. */
export function contentOf(postId: string): Content {
  const random = createRandom(0, postId);
  const bytes = MIN_TEXT_BYTES + random() * (MAX_TEXT_BYTES - MIN_TEXT_BYTES);
  let text = pick(random, WORDS);
  while (Buffer.byteLength(text) < bytes) text += ` ${pick(random, WORDS)}`;
  if (random() >= MEDIA_SHARE) return { kind: 'note', text, media: [] };

  const uri = `https://media.example.com/photos/${postId}.jpg`;
  const alt = `${pick(random, WORDS)} ${pick(random, WORDS)} ${pick(random, WORDS)}`;
  return { kind: 'photo', text, media: [{ uri, type: 'image/jpeg', width: 1600, height: 1200, alt }] };
}
