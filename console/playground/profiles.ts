import type { Feedmesh } from '../../client/index.ts';
import type { UserProps } from '../ui/user.tsx';

/** These users, each with their profile if they have one. */
export async function withProfiles({ graph }: Feedmesh, userIds: string[], viewerId = ''): Promise<UserProps[]> {
  const { profiles } = await graph.batchGetProfiles({ viewerId, userIds });
  return userIds.map((id) => ({ id, profile: profiles.find(({ userId }) => userId === id) }));
}
