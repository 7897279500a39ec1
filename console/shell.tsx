import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { Operations } from './operations/operations.tsx';
import { Playground } from './playground/playground.tsx';
import { IconButton } from './ui/icon.tsx';

export function Shell({ onSignOut }: { onSignOut(): void }): VNode {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = (): void => setHash(location.hash);
    addEventListener('hashchange', follow);
    follow();
    return () => removeEventListener('hashchange', follow);
  }, []);
  const isOperations = hash === '#operations';
  useEffect(() => void scrollTo(0, 0), [isOperations]);
  // Once opened it stays, so that its charts show what is done in the playground.
  const hasOperations = useRef(false);
  hasOperations.current ||= isOperations;

  return (
    <>
      <header class="top">
        <div class="top-inner">
          <span class="brand">
            <img src="icon.svg" alt="" width="28" height="28" />
            <span>Feedmesh</span>
          </span>
          <nav aria-label="Console">
            <a href="#playground" aria-current={isOperations ? undefined : 'page'}>
              Playground
            </a>
            <a href="#operations" aria-current={isOperations ? 'page' : undefined}>
              Operations
            </a>
          </nav>
          <span class="host muted">{location.host}</span>
          <IconButton icon="leave" label="Sign out" onClick={onSignOut} />
        </div>
      </header>
      <main>
        {!isOperations && <Playground />}
        <div hidden={!isOperations}>{hasOperations.current && <Operations />}</div>
      </main>
    </>
  );
}
