import { getSystemErrorMap } from 'node:util';

const BAR_WIDTH = 24;
const REDRAW_INTERVAL_MS = 100;
const CLEAR_LINE = '\r\x1b[K';

export interface Terminal {
  isTTY?: boolean;
  write(text: string): unknown;
}

/** Receives what the user should know about a file, short of a fatal error. */
export interface Problems {
  reject(line: number, reason: string): void;
  /** Counts a row that the file marks as deleted or hidden, and that is therefore not imported. */
  skip(): void;
  note(message: string): void;
}

/** Counts rows, and keeps the user informed on stderr: problems a line each, under them a progress bar. */
export class Report implements Problems {
  added = 0;
  unchanged = 0;
  rejected = 0;
  skipped = 0;
  private bar = '';
  private drawnAt = -Infinity;

  constructor(private readonly stderr: Terminal) {}

  get accepted(): number {
    return this.added + this.unchanged;
  }

  reject(line: number, reason: string): void {
    this.rejected++;
    this.print(`line ${line}: ${reason}`);
  }

  skip(): void {
    this.skipped++;
  }

  note(message: string): void {
    this.print(`note: ${message}`);
  }

  print(message: string): void {
    this.stderr.write(`${this.bar && CLEAR_LINE}${escapeControls(message)}\n${this.bar}`);
  }

  showProgress(bytesRead: number, totalBytes: number | undefined): void {
    if (!this.stderr.isTTY || performance.now() - this.drawnAt < REDRAW_INTERVAL_MS) return;
    this.drawnAt = performance.now();
    const share = Math.min(1, bytesRead / (totalBytes ?? Infinity));
    const position = totalBytes
      ? `[${'#'.repeat(share * BAR_WIDTH).padEnd(BAR_WIDTH, '-')}] ${Math.floor(share * 100)}%`
      : `${(bytesRead / 1e6).toFixed(1)} MB`;
    this.bar = `${position}  ${(this.accepted + this.rejected).toLocaleString('en-US')} rows`;
    this.stderr.write(CLEAR_LINE + this.bar);
  }

  hideProgress(): void {
    if (this.bar) this.stderr.write(CLEAR_LINE);
    this.bar = '';
    this.drawnAt = Infinity;
  }
}

/** Keeps text from a file from moving the cursor or reordering a line. The escapes are valid in JSON too. */
export function escapeControls(text: string): string {
  return text.replace(
    /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Such as "no such file or directory", without the code, call and path that Node adds. */
export function systemMessageOf(error: unknown): string {
  return getSystemErrorMap().get((error as NodeJS.ErrnoException).errno ?? 0)?.[1] ?? messageOf(error);
}
