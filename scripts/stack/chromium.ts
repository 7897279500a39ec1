import which from 'which';
import { ensureProgram } from './program.ts';
import { chromiumProgram } from './programs.ts';

/** The path of the browser that CHROME_BIN names, else of Chromium, which is fetched if it is not installed. */
export async function ensureChromium(named: string | undefined = process.env.CHROME_BIN): Promise<string> {
  if (!named) return ensureProgram(chromiumProgram);
  const path = await which(named, { nothrow: true });
  if (!path) throw new Error(`CHROME_BIN names ${named}, which is not a program. ${chromiumProgram.installAdvice}`);
  return path;
}
