import type { VNode } from 'preact';
import type { Action } from './hooks/use-action.ts';
import { Field, Form } from './ui/form.tsx';
import { Problem } from './ui/states.tsx';

export function SignIn({ action, onKey }: { action: Action; onKey(key: string): void }): VNode {
  return (
    <main class="sign-in">
      <Form class="card stack" onValues={({ key = '' }) => onKey(key.trim())}>
        <img src="icon.svg" alt="" width="44" height="44" />
        <h1>Feedmesh console</h1>
        <p class="muted">
          Use <code>FEEDMESH_API_KEY</code>, or the key that the server keeps as <code>api-key</code> in its data
          folder. It stays in this tab.
        </p>
        <Field label="API key" name="key" type="password" required />
        <Problem text={action.error} />
        <button type="submit" class="primary" aria-busy={action.isBusy}>
          Sign in
        </button>
      </Form>
    </main>
  );
}
