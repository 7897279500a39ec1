import type { VNode } from 'preact';

const PATHS = {
  heart: 'M12 20 4.8 13a4.9 4.9 0 0 1 7.2-6.6 4.9 4.9 0 0 1 7.2 6.6Z',
  comment: 'M7 5h10a3 3 0 0 1 3 3v6a3 3 0 0 1-3 3h-5l-4 3.5V17H7a3 3 0 0 1-3-3V8a3 3 0 0 1 3-3Z',
  repost: 'M5 12V9a2 2 0 0 1 2-2h12m-3-3 3 3-3 3m3 2v3a2 2 0 0 1-2 2H5m3 3-3-3 3-3',
  why: 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18ZM9.6 9.6a2.5 2.5 0 1 1 3.6 2.3c-.8.4-1.2.9-1.2 1.7m0 3v.1',
  bin: 'M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13',
  image: 'M4 5h16v14H4Zm0 11 5-5 6 6m-2-2 3-3 4 4m-5-7v.1',
  refresh: 'M19.5 13a7.5 7.5 0 1 1-1.7-5.9L20 9.5m0-5v5h-5',
  pencil: 'm4 20 1-4.5L16.5 4 20 7.5 8.5 19Zm10-13.5 3.5 3.5',
  close: 'm6 6 12 12M6 18 18 6',
  leave: 'M10 4H5v16h5m0-8h10m-4-4 4 4-4 4',
  user: 'M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8ZM5 20c1-6 13-6 14 0',
  at: 'M15.5 12a3.5 3.5 0 1 0-7 0 3.5 3.5 0 0 0 7 0Zm0-3.5V13c0 3.5 5 3.5 5-1a8.5 8.5 0 1 0-4.5 7.5',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

interface IconButtonProps {
  icon: IconName;
  label: string;
  count?: number;
  isPressed?: boolean;
  isExpanded?: boolean;
  onClick(): void;
}

export function IconButton({ icon, label, count, isPressed, isExpanded, onClick }: IconButtonProps): VNode {
  return (
    <button
      type="button"
      class={`icon-button ${icon}-button`}
      title={label}
      aria-pressed={isPressed}
      aria-expanded={isExpanded}
      onClick={onClick}
    >
      <Icon name={icon} />
      <span class="unseen-text">{label} </span>
      {count !== undefined && <span class="count">{count > 0 && count.toLocaleString('en')}</span>}
    </button>
  );
}
