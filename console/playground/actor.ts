import { createContext } from 'preact';
import { useContext, useEffect, useRef } from 'preact/hooks';
import type { Profile } from '../../gen/feedmesh/v1/post_pb.ts';

/** The user whom the playground acts as. */
export interface Actor {
  userId: string;
  profile?: Profile;
  /** Goes up when their profile or follows change, for those who show them to load again. */
  revision: number;
  noteChange(): void;
}

export const ActorContext = createContext<Actor | undefined>(undefined);

export function useActor(): Actor {
  return useContext(ActorContext) as Actor;
}

export function useReloadOnChange(reload: () => void): void {
  const { revision } = useActor();
  const atStart = useRef(revision);
  useEffect(() => {
    if (revision !== atStart.current) reload();
  }, [revision]);
}
