/** A few durable numbers that all processes share. */
export interface Switches {
  /** 0 if never set. */
  get(scope: string, name: string): Promise<number>;
  /** Replaces every value set before this call began, whatever the clocks say. 0 removes the switch. */
  set(scope: string, name: string, value: number): Promise<void>;
  /** Keeps the higher of the stored value and `value`, an integer. Later calls of `set` have no effect on it. */
  raise(scope: string, name: string, value: number): Promise<void>;
  list(scope: string): Promise<Map<string, number>>;
}
