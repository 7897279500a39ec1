/** A user's link in a form that is safe in `href` and `src`, or undefined unless it is a whole http(s) address. */
export function webLink(uri: string): string | undefined {
  if (!/^https?:\/\//i.test(uri) || !URL.canParse(uri)) return undefined;
  const { href, username, password } = new URL(uri);
  // A login before the host disguises where the link goes.
  return username || password ? undefined : href;
}
