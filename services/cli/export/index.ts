import { Command, InvalidArgumentError } from 'commander';
import { RecordSchema } from '../../../gen/feedmesh/v1/record_pb.ts';
import { type AdminClient, BATCH_DEADLINE_MS, type Connect, createRetrier, type Retrier } from '../admin-client.ts';
import { toJsonLine, toJsonObject } from '../json-line.ts';
import { messageOf, Report } from '../report.ts';
import { writeOutput } from './output.ts';

const CHUNK_LENGTH = 64 * 1024;
const LINE_END = '}\n';

/** How many records there are of each fact. */
export type Tally = Map<string, number>;

interface ExportOptions {
  user?: string;
  output: string;
}

/** `feedmesh export`. It prints its own errors and sets `process.exitCode`. */
export function createExportCommand(connect: Connect): Command {
  return new Command('export')
    .description("write all data, or one user's, as JSON Lines that import reads back")
    .option('--user <id>', 'only the data of this user', refuseEmpty)
    .option('-o, --output <file>', 'gzipped if the name ends in .gz; - for standard output', refuseEmpty, '-')
    .action(async ({ user, output }: ExportOptions) => {
      const report = new Report(process.stderr);
      // Printed records would tear the bar.
      if (output === '-' && process.stdout.isTTY) report.hideProgress();
      const tally: Tally = new Map();
      const call = createRetrier((message) => report.note(message));
      try {
        await writeOutput(output, download(connect(), call, user, tally, report));
        report.hideProgress();
        const facts = [...tally].map(([fact, count]) => `${count} ${fact}`).join(', ');
        report.print(`records: ${report.added} exported${facts && ` (${facts})`}`);
      } catch (error) {
        report.hideProgress();
        report.print(`error: the export did not finish: ${messageOf(error)}`);
        process.exitCode = 1;
      }
    });
}

/** An unset shell variable must not turn one user's export into everyone's. */
function refuseEmpty(value: string): string {
  if (value === '') throw new InvalidArgumentError('It is empty.');
  return value;
}

/**
 * The text of an export. A page is asked for only once the one before is taken.
 * Every chunk but the last stops short of its line's end, so that the output of an export that
 * failed or was killed is not valid JSON Lines, and cannot pass for whole.
 */
export async function* download(
  client: AdminClient,
  call: Retrier,
  userId: string | undefined,
  tally: Tally,
  report: Report,
): AsyncGenerator<string> {
  let text = '';
  let bytes = 0;
  let pageToken = '';
  do {
    const request = { userId, everyone: userId === undefined, pageToken };
    const { records, nextPageToken } = await call(() => client.export(request, { timeoutMs: BATCH_DEADLINE_MS }));
    for (const [index, record] of records.entries()) {
      if (!record.fact.case) throw new Error("the server has facts of an unknown kind; use the server's version");
      const fact = RecordSchema.field[record.fact.case].name;
      tally.set(fact, (tally.get(fact) ?? 0) + 1);
      report.added++;
      text += toJsonLine(toJsonObject(RecordSchema, record));
      if (text.length < CHUNK_LENGTH && index < records.length - 1) continue;
      yield text.slice(0, -LINE_END.length);
      bytes += Buffer.byteLength(text);
      report.showProgress(bytes, undefined);
      text = LINE_END;
    }
    pageToken = nextPageToken;
  } while (pageToken);
  yield text;
}
