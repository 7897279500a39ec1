import { Environment } from '@marcbachmann/cel-js';
import { VARIABLES } from './variables.ts';

export type Formula = (variables: Record<string, unknown>) => number;

type Arithmetic = (a: number, b: number) => number;
const OPERATORS: Record<string, Arithmetic> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
};
const UNARY = { ln: Math.log, exp: Math.exp, sqrt: Math.sqrt };
const BINARY = { pow: Math.pow, min: Math.min, max: Math.max };

const environment = createEnvironment();

/** Plain CEL refuses `2 * likes`, as the one is an int and the other a double. Here they mix. */
function createEnvironment(): Environment {
  const cel = new Environment();
  const onNumbers =
    (work: Arithmetic) =>
    (a: number | bigint, b: number | bigint): number =>
      work(Number(a), Number(b));
  for (const { name, type } of VARIABLES) cel.registerVariable(name, type);
  for (const left of ['double', 'int']) {
    for (const [name, work] of Object.entries(UNARY))
      cel.registerFunction(`${name}(${left}): double`, (value: number | bigint) => work(Number(value)));
    for (const right of ['double', 'int']) {
      for (const [name, work] of Object.entries(BINARY))
        cel.registerFunction(`${name}(${left}, ${right}): double`, onNumbers(work));
      if (left === right) continue;
      for (const [sign, work] of Object.entries(OPERATORS))
        cel.registerOperator(`${left} ${sign} ${right}: double`, onNumbers(work));
    }
  }
  cel.registerOperator('double == int', (a: number, b: bigint) => a === Number(b));
  return cel;
}

/** Throws with the place of the fault, unless this is CEL that gives a number. */
export function compileFormula(source: string): Formula {
  if (/\bhas\s*\(\s*custom\b|\bin\s+custom\b/.test(source))
    throw new Error('custom has every field, as a missing one is 0: test "custom.name != 0" instead');
  const evaluate = environment.parse(source);
  const { type, error } = evaluate.check();
  if (error) throw error;
  if (type !== 'double' && type !== 'int') throw new Error(`the formula gives a ${type}, not a number`);
  return (variables) => Number(evaluate(variables));
}
