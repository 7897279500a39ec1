// The console imports this too, to offer them.

export const DEMO_READER = 'demo';

/** Names by user id. */
export const DEMO_USERS: Record<string, string> = {
  [DEMO_READER]: 'Visitor Centre',
  bakery: 'Harbour Bakery',
  observatory: 'Hill Observatory',
  ferry: 'Island Ferry',
  library: 'Town Library',
  garden: 'Community Garden',
};
