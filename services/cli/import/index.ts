import { Command, Option } from 'commander';
import type { Connect } from '../admin-client.ts';
import { messageOf, Report } from '../report.ts';
import { printRows, toBatches } from './batches.ts';
import { SEPARATORS } from './cells.ts';
import { DIALECTS } from './dialects.ts';
import { ImportError } from './errors.ts';
import { follows } from './follows.ts';
import { readBytes, reopenFile } from './input.ts';
import { likes } from './likes.ts';
import { posts } from './posts.ts';
import { records } from './records.ts';
import type { ImportKind, ReadOptions } from './row-kind.ts';
import { readRows } from './rows.ts';
import { upload } from './upload.ts';
import { DATE_ORDERS } from './values.ts';

interface ImportOptions extends ReadOptions {
  dryRun?: boolean;
}

/** `feedmesh import`. It prints its own errors and sets `process.exitCode`; a dry run never calls `connect`. */
export function createImportCommand(connect: Connect): Command {
  const command = new Command('import').description('load an export, or follows, posts or likes from another app');
  const addKind = (kind: ImportKind, formats: string): Command =>
    command
      .command(kind.name, { isDefault: kind === records })
      .argument('<file>', `${formats}, gzipped or not; - for standard input`)
      .option('--dry-run', 'print the parsed rows as JSON Lines, without a server')
      .action((file: string, options: ImportOptions) => runImport(kind, file, options, connect));

  addKind(records, 'JSON Lines of feedmesh.v1.Record')
    .description('Load what "feedmesh export" wrote. The default')
    // A mistyped kind ends up here, as a file name.
    .showHelpAfterError('Usage: feedmesh import [records|follows|posts|likes] [options] <file>');
  for (const kind of [follows, posts, likes]) {
    addKind(kind, 'CSV, TSV, a database export, an edge list or JSON')
      .description(`Load ${kind.name}. Columns: ${kind.columns.map((column) => column.name).join(', ')}`)
      .option('--columns <list>', 'the columns in file order, with _ for one to skip; or COLUMN=NAME and _=NAME pairs')
      .option('--header', 'the first row is a header (default: detected)')
      .option('--no-header', 'the first row is data')
      .addOption(
        new Option('--separator <name>', 'between columns (default: detected)').choices(Object.keys(SEPARATORS)),
      )
      .addOption(
        new Option('--dialect <name>', 'quoting and escapes (default: detected)').choices(Object.keys(DIALECTS)),
      )
      .addOption(new Option('--date-order <order>', 'how to read a date such as 01/02/2024').choices(DATE_ORDERS));
  }
  return command;
}

async function runImport(kind: ImportKind, file: string, options: ImportOptions, connect: Connect): Promise<void> {
  const report = new Report(process.stderr);
  const bytes = readBytes(file, (bytesRead, totalBytes) => report.showProgress(bytesRead, totalBytes));
  const rowGroups = readRows({ bytes, reopen: () => reopenFile(file) }, kind, options, report);
  const batches = toBatches(rowGroups, kind, options, report);
  // Printed rows would tear the bar.
  if (options.dryRun && process.stdout.isTTY) report.hideProgress();

  let failure: unknown;
  try {
    if (options.dryRun) await printRows(process.stdout, batches, report);
    else await upload(connect(), kind, batches, report);
    if (report.accepted === 0 && (report.rejected > 0 || report.skipped === 0))
      throw new ImportError(report.rejected ? 'every row was rejected' : 'the file has no rows');
  } catch (error) {
    failure = error;
  }

  report.hideProgress();
  const { added, unchanged, rejected, skipped } = report;
  if (report.accepted + rejected + skipped > 0) {
    const notImported = `${rejected} rejected${skipped > 0 ? `, ${skipped} skipped as deleted or restricted` : ''}`;
    if (options.dryRun) report.print(`${kind.name}: ${added} parsed, ${notImported}`);
    else process.stdout.write(`${kind.name}: ${added} added, ${unchanged} unchanged, ${notImported}\n`);
  }
  if (failure) {
    report.print(`error: ${messageOf(failure)}`);
    process.exitCode = 1;
  }
}
