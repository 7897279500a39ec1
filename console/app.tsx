import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Feedmesh } from '../client/index.ts';
import { ApiContext, connect } from './api.ts';
import { useAction } from './hooks/use-action.ts';
import { recall, remember, takeKeyFromLink } from './session.ts';
import { Shell } from './shell.tsx';
import { SignIn } from './sign-in.tsx';
import { Loading } from './ui/states.tsx';

export function App(): VNode {
  const [firstKey] = useState(() => takeKeyFromLink() || recall('key'));
  const [isStarting, setStarting] = useState(firstKey !== '');
  const [api, setApi] = useState<Feedmesh>();
  const signingIn = useAction();

  async function signIn(key: string): Promise<void> {
    await signingIn.run(async () => {
      setApi(undefined);
      setApi(await connect(key));
      remember('key', key);
    });
    setStarting(false);
  }

  function signOut(): void {
    remember('key', '');
    setApi(undefined);
  }

  useEffect(() => {
    if (firstKey) void signIn(firstKey);
    // A link pasted into an open console loads no page.
    const takeLink = (): void => {
      const key = takeKeyFromLink();
      if (key) void signIn(key);
    };
    addEventListener('hashchange', takeLink);
    return () => removeEventListener('hashchange', takeLink);
  }, []);

  if (!api) return isStarting ? <Loading /> : <SignIn action={signingIn} onKey={signIn} />;
  return (
    <ApiContext.Provider value={api}>
      <Shell onSignOut={signOut} />
    </ApiContext.Provider>
  );
}
