import { type AdminClient, BATCH_DEADLINE_MS, type Connect, createRetrier, type Retrier } from '../admin-client.ts';
import { escapeControls, messageOf, Report } from '../report.ts';

const PROGRESS_INTERVAL_MS = 2000;

/** One run of an operator's command: results go to standard output, and all else to standard error. */
export class Session {
  private readonly report = new Report(process.stderr);
  private readonly retry: Retrier = createRetrier((message) => this.note(message));
  private admin: AdminClient | undefined;
  private progressAt = -Infinity;

  private constructor(private readonly connect: Connect) {}

  /** Prints the task's error, if any, and sets `process.exitCode`. */
  static async run(connect: Connect, task: (session: Session) => Promise<void>): Promise<void> {
    const session = new Session(connect);
    try {
      await task(session);
    } catch (error) {
      session.report.print(`error: ${messageOf(error)}`);
      process.exitCode = 1;
    }
  }

  call<Response>(
    attempt: (admin: AdminClient, options: { timeoutMs: number }) => Promise<Response>,
    timeoutMs: number = BATCH_DEADLINE_MS,
  ): Promise<Response> {
    // Outside the retrier, which would blame the server for a bad setting.
    this.admin ??= this.connect();
    const { admin } = this;
    return this.retry(() => attempt(admin, { timeoutMs }));
  }

  print(line: string): void {
    console.log(escapeControls(line));
  }

  note(message: string): void {
    this.report.note(message);
  }

  /** Now and then, and as whole lines, which also suit the log of a scheduled run. */
  showProgress(line: string): void {
    if (performance.now() - this.progressAt < PROGRESS_INTERVAL_MS) return;
    this.progressAt = performance.now();
    this.report.print(`progress: ${line}`);
  }
}

/** Ids may hold spaces and punctuation. As a JSON string, one can be told from the words around it. */
export function quoted(id: string): string {
  return JSON.stringify(id);
}
