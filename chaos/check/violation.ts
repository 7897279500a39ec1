export interface Violation {
  kind: 'missing' | 'removed' | 'duplicate' | 'unknown' | 'order' | 'own like' | 'lost' | 'count' | 'refused';
  detail: string;
  /** When the read that showed it began. */
  at?: number;
}
