/** Goes to stderr, because stdout is for the shell to evaluate. */
export function reportProgress(message: string): void {
  process.stderr.write(`${message}\n`);
}
