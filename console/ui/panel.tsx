import type { ComponentChildren, VNode } from 'preact';

interface PanelProps {
  title: string;
  class?: string;
  /** Beside the title. */
  aside?: ComponentChildren;
  children: ComponentChildren;
}

export function Panel({ title, class: name = '', aside, children }: PanelProps): VNode {
  return (
    <section class={`card ${name}`} aria-label={title}>
      <header class="card-head">
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}
