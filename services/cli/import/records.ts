import { fromJson, type JsonObject, toBinary } from '@bufbuild/protobuf';
import { type Record, RecordSchema } from '../../../gen/feedmesh/v1/record_pb.ts';
import { messageOf } from '../report.ts';
import { BadRow, catchBadRow, ImportError } from './errors.ts';
import { checkCustomDepth, parseJsonDoubles } from './json.ts';
import { JsonLinesReader, readObject } from './json-lines.ts';
import { isComment, type Line } from './lines.ts';
import type { BatchFormat, Fields, ImportKind } from './row-kind.ts';

/** The tag and length of a message in a request. */
export const MAX_FRAMING_BYTES = 4;

/** What the kinds that go through the Import call share. */
export const RECORD_BATCHES: BatchFormat<Record> = {
  schema: RecordSchema,
  maxBatchRows: 2_000,
  encodedBytes: (record) => MAX_FRAMING_BYTES + toBinary(RecordSchema, record).length,
  send: async (client, records, loadId, options) => (await client.import({ records, loadId }, options)).outcome,
};

export const records: ImportKind<Record> = {
  ...RECORD_BATCHES,
  name: 'records',
  // A reaction is rejected if it overtakes its post.
  batchesInFlight: 1,
  isBulkLoad: true,
  toRow: toRecord,
};

/** Throws BadRow. */
function toRecord(fields: Fields): Record {
  checkCustomDepth((fields.post as Fields | null | undefined)?.custom);
  let record: Record;
  try {
    record = fromJson(RecordSchema, fields as JsonObject);
  } catch (error) {
    throw new BadRow(messageOf(error));
  }
  if (!record.fact.case) throw new BadRow('the row states no fact, such as "follow", "post" or "like"');
  return record;
}

/** Reads what `feedmesh export` writes. Stops at once if the first lines show a file of another kind. */
export function createRecordReader(sample: Line[]): JsonLinesReader {
  const lines = sample.filter((line) => !isComment(line));
  const [first] = lines;
  if (first && !isCutOff(first) && !lines.some((line) => !getRecordError(line))) {
    throw new ImportError(
      `line ${first.number} is not a record of an export (${getRecordError(first)}); ` +
        'for other files use "feedmesh import follows", "feedmesh import posts" or "feedmesh import likes"',
    );
  }
  return new JsonLinesReader((line) => {
    if (!isCutOff(line)) return { line: line.number, fields: readFields(line) };
    throw new ImportError(`line ${line.number} is cut off: the export or the copy of it did not finish`);
  });
}

/** Stops if a file that should be a table is an export. */
export function refuseExport(sample: Line[]): void {
  const first = sample.find((line) => !isComment(line));
  if (first && !getRecordError(first))
    throw new ImportError('this is an export file; read it with "feedmesh import records"');
}

/** A number in `custom` was a double in the server, and must come back as one however large it is. */
function readFields(line: Line): Fields {
  return readObject(line, parseJsonDoubles);
}

function getRecordError(line: Line): string | undefined {
  const record = catchBadRow(() => toRecord(readFields(line)));
  return record instanceof BadRow ? record.message : undefined;
}

function isCutOff(line: Line): boolean {
  return line.ending === '' && line.text.startsWith('{') && catchBadRow(() => readFields(line)) instanceof BadRow;
}
