import { Failure } from '../platform/errors.ts';

type Outcome = Pick<LoadTally, 'added' | 'unchanged' | 'rejected'>;

/** What became of a batch's rows, in the shape of a LoadOutcome. */
export class LoadTally {
  added = 0;
  unchanged = 0;
  readonly rejected: { index: number; reason: string }[] = [];

  /** Takes in the outcome of some of the rows, whose places in the whole batch are `indexes`. */
  include(outcome: Outcome | undefined, indexes: readonly number[]): void {
    this.added += outcome?.added ?? 0;
    this.unchanged += outcome?.unchanged ?? 0;
    for (const { index, reason } of outcome?.rejected ?? [])
      this.rejected.push({ index: indexes[index] as number, reason });
  }

  /** Of `rows` good rows, `added` took effect. */
  count(rows: number, added: number): void {
    this.added += added;
    this.unchanged += rows - added;
  }

  get outcome(): Outcome {
    const { added, unchanged, rejected } = this;
    return { added, unchanged, rejected: rejected.toSorted((a, b) => a.index - b.index) };
  }

  /** Converts the rows that `parse` accepts, and records why it refused the others. */
  accept<Row, Parsed>(rows: readonly Row[], parse: (row: Row, index: number) => Parsed): Parsed[] {
    const parsed: Parsed[] = [];
    for (const [index, row] of rows.entries()) {
      try {
        parsed.push(parse(row, index));
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        this.rejected.push({ index, reason: error.rawMessage });
      }
    }
    return parsed;
  }
}
