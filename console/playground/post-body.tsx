import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Media, Post } from '../../gen/feedmesh/v1/post_pb.ts';
import { Icon } from '../ui/icon.tsx';
import { webLink } from '../ui/web-link.ts';
import { splitAtMentions } from './mentions.ts';

export function PostBody({ post: { text, media, mentionedUserIds } }: { post: Post }): VNode {
  return (
    <>
      {text && (
        <p class="text" dir="auto">
          {splitAtMentions(text).map((part, index) =>
            index % 2 && mentionedUserIds.includes(part.slice(1)) ? <span class="mention">{part}</span> : part,
          )}
        </p>
      )}
      {media.map((medium) => (
        <Attachment key={medium.uri} medium={medium} />
      ))}
    </>
  );
}

/** A picture if it loads as one, else a link, and plain text unless it is a web address. */
function Attachment({ medium: { uri, thumbnailUri, type, alt } }: { medium: Media }): VNode {
  const [isBroken, setBroken] = useState(false);
  const link = webLink(uri);
  const picture = webLink(thumbnailUri) ?? (/^(image|photo|$)/.test(type) ? link : undefined);
  const caption = (
    <>
      <Icon name="image" />
      <bdi>{uri}</bdi>
    </>
  );
  if (!link) return <p class="attachment">{caption}</p>;
  const isPicture = picture && !isBroken;
  return (
    <a class={isPicture ? 'picture' : 'attachment'} href={link} target="_blank" rel="noopener noreferrer">
      {isPicture ? (
        <img src={picture} alt={alt || 'Attachment'} loading="lazy" onError={() => setBroken(true)} />
      ) : (
        caption
      )}
    </a>
  );
}
