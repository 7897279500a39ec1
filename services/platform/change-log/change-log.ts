/** A place in one log. A log that was lost or restarted comes back under another id. */
export interface LogPosition {
  logId: string;
  offset: number;
}

export interface LogFetch {
  /** The end of the log. */
  position: LogPosition;
  /** Everything after the position given, or undefined if some of it is gone. */
  entries: Buffer[] | undefined;
}

/** The recent writes, in one order for everyone. It is short and may be lost; a reader can always tell. */
export interface ChangeLog {
  /** Each fetch sent after this resolves has the entry, or reports a gap. An entry is under 64 KiB. */
  append(entry: Uint8Array): Promise<void>;
  fetch(after: LogPosition | undefined): Promise<LogFetch>;
  /** Gives every reader a gap. */
  restart(): Promise<void>;
}
