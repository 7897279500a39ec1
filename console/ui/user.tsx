import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Profile } from '../../gen/feedmesh/v1/post_pb.ts';
import { webLink } from './web-link.ts';

export interface UserProps {
  id: string;
  profile?: Profile;
}

export function nameOf({ id, profile }: UserProps): string {
  return profile?.name.trim() || id;
}

export function Avatar(user: UserProps): VNode {
  const link = webLink(user.profile?.avatarUri ?? '');
  const [brokenLink, setBrokenLink] = useState<string>();
  if (link && link !== brokenLink) {
    return <img class="avatar" src={link} alt="" loading="lazy" onError={() => setBrokenLink(link)} />;
  }
  const initials = (nameOf(user).match(/(?<![\p{L}\p{N}])[\p{L}\p{N}]/gu) ?? ['?']).slice(0, 2).join('');
  const hue = [...user.id].reduce((sum, letter) => (sum * 37 + letter.charCodeAt(0)) % 359, 0);
  return (
    <span class="avatar" style={{ '--hue': String(hue) }} aria-hidden="true">
      {initials.toUpperCase()}
    </span>
  );
}

/** The id is always shown, as anyone can take any name. `bdi` keeps right-to-left text from turning its neighbours. */
export function UserName(user: UserProps): VNode {
  return (
    <span class="user-name">
      <bdi class="name">{nameOf(user)}</bdi>{' '}
      <bdi class="muted" dir="ltr">
        @{user.id}
      </bdi>
    </span>
  );
}
