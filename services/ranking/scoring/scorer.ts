import type { ScoreInit } from '../../hydration/present.ts';
import type { Candidate } from './candidates.ts';
import type { Profile, Term } from './profiles.ts';
import type { Facts, Variable } from './variables.ts';

/** Scores candidates for one reader at one moment. */
export class Scorer {
  constructor(
    private readonly profile: Profile,
    private readonly facts: Facts,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Sets each one's score. */
  score(candidates: readonly Candidate[]): void {
    for (const term of this.profile.terms) {
      const values = this.valuesOf(term, candidates);
      for (let index = 0; index < values.length; index++)
        (candidates[index] as Candidate).score += values[index] as number;
    }
  }

  explain(candidates: readonly Candidate[]): ScoreInit[] {
    const columns = this.profile.terms.map((term) => [term.name, this.valuesOf(term, candidates)] as const);
    return candidates.map(({ score, source }, index) => ({
      value: score,
      source,
      terms: Object.fromEntries(columns.map(([name, values]) => [name, values[index] as number])),
    }));
  }

  /**
   * A column at a time, so that the loads from memory overlap. Most terms read the same few values for most
   * candidates, so a formula is run again only where its inputs differ from the last candidate's.
   */
  private valuesOf({ formula, variables }: Term, candidates: readonly Candidate[]): Float64Array {
    const columns = variables.map(({ read }) => candidates.map((candidate) => read(candidate, this.facts)));
    const values = new Float64Array(candidates.length);
    const inputs: Record<string, unknown> = {};
    let value = 0;
    for (let index = 0; index < values.length; index++) {
      let hasChanged = index === 0;
      for (let place = 0; place < columns.length; place++) {
        const column = columns[place] as unknown[];
        if (index > 0 && column[index] === column[index - 1]) continue;
        inputs[(variables[place] as Variable).name] = column[index];
        hasChanged = true;
      }
      if (hasChanged) value = this.evaluate(formula, inputs);
      values[index] = value;
    }
    return values;
  }

  /** One post's odd data must not fail a page, or make the order depend on how NaN sorts. */
  private evaluate(formula: Term['formula'], inputs: Record<string, unknown>): number {
    try {
      const value = formula(inputs);
      return Number.isFinite(value) ? value : 0;
    } catch (error) {
      this.onError(error);
      return 0;
    }
  }
}
