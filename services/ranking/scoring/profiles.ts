import { readFileSync } from 'node:fs';
import { isId } from '../../model/fields.ts';
import { variableOf } from '../../platform/config.ts';
import { SetupError } from '../../platform/errors.ts';
import { compileFormula, type Formula } from './formula.ts';
import { type Variable, variablesIn } from './variables.ts';

export interface Term {
  name: string;
  formula: Formula;
  variables: readonly Variable[];
}

/** A score is the sum of a profile's terms. */
export interface Profile {
  name: string;
  terms: Term[];
  /** That variable takes a read of each followee's outbox, so it is provided only for a profile that names it. */
  usesAuthorPosts: boolean;
}

export type Profiles = ReadonlyMap<string, Profile>;

const SHARED_TERMS = {
  popularity: '0.5 * ln(1.0 + likes + 3.0 * comments + 4.0 * reposts + completions)',
  affinity: '0.7 * ln(1.0 + affinity)',
  social: '(followed ? 1.0 : 0.0) + 0.5 * ln(1.0 + engaged_followees)',
  recommender: '1000.0 * recommendation',
};

const SHIPPED = {
  default: { freshness: '3.0 * pow(0.5, age_hours / 12.0)', ...SHARED_TERMS },
  catch_up: {
    freshness: '3.0 * pow(0.5, age_hours / 48.0)',
    rarity: 'followed && age_hours < 168.0 ? 8.0 / max(1.0, author_posts) : 0.0',
    ...SHARED_TERMS,
  },
};

/** The shipped profiles and the file's, which may replace them. Any fault stops start-up, and is named with its place. */
export function loadProfiles(file: string): Profiles {
  const given = file === '' ? {} : at(`${variableOf('rankingProfiles')}: ${file}`, () => readObject(file));
  return new Map(
    Object.entries({ ...SHIPPED, ...given }).map(([name, terms]) => [
      name,
      at(`${file}: profile ${JSON.stringify(name)}`, () => compileProfile(name, terms)),
    ]),
  );
}

function readObject(file: string): object {
  const value: unknown = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file)));
  if (!isObject(value)) throw new Error('it must hold an object of profiles by name');
  return value;
}

function compileProfile(name: string, given: unknown): Profile {
  if (!isId(name)) throw new Error('a name must have 1 to 128 bytes');
  const loaders = Object.entries(typeof given === 'string' ? { score: given } : isObject(given) ? given : {});
  if (loaders.length === 0) throw new Error('it must be a formula, or an object of formulas by name');
  const terms = loaders.map(([term, source]) =>
    at(`term ${JSON.stringify(term)}`, () => {
      if (typeof source !== 'string') throw new Error('it must be a formula in quotes');
      return { name: term, formula: compileFormula(source), variables: variablesIn(source) };
    }),
  );
  const usesAuthorPosts = terms.some(({ variables }) => variables.some((each) => each.name === 'author_posts'));
  return { name, terms, usesAuthorPosts };
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function at<T>(place: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new SetupError(`${place}: ${(error as Error).message}`);
  }
}
