// What a tab remembers. It ends with the tab, and no other tab or site can read it.

type Name = 'key' | 'user';

// A browser may forbid storage. The console then works until the next reload.
export function recall(name: Name): string {
  try {
    return sessionStorage.getItem(`feedmesh-${name}`) ?? '';
  } catch {
    return '';
  }
}

export function remember(name: Name, value: string): void {
  try {
    if (value) sessionStorage.setItem(`feedmesh-${name}`, value);
    else sessionStorage.removeItem(`feedmesh-${name}`);
  } catch {}
}

/** The key in the link's fragment, if any, which is then gone from the address bar. */
export function takeKeyFromLink(): string {
  // A plus sign in a key is not a space.
  const key = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('key');
  if (key !== null) history.replaceState(null, '', location.pathname);
  return key ?? '';
}
