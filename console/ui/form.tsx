import type { ComponentChildren, VNode } from 'preact';

interface FormProps {
  class: string;
  children: ComponentChildren;
  onValues(values: Partial<Record<string, string>>, form: HTMLFormElement): void;
}

/** A form that the page sends itself. */
export function Form({ onValues, ...props }: FormProps): VNode {
  return (
    <form
      {...props}
      autocomplete="off"
      onSubmit={(event) => {
        event.preventDefault();
        const form = event.currentTarget;
        onValues(Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)])), form);
      }}
    />
  );
}

interface FieldProps {
  label: string;
  name: string;
  /** Shown in the field, in place of a label above it. */
  placeholder?: string;
  type?: 'password';
  defaultValue?: string;
  required?: boolean;
}

export function Field({ label, type, ...input }: FieldProps): VNode {
  const kind = type ? { type } : ({ type: 'text' } as const);
  return (
    <label class="field">
      <span class={input.placeholder ? 'unseen-text' : undefined}>{label}</span>
      <input {...input} {...kind} autocapitalize="none" spellcheck={false} />
    </label>
  );
}
