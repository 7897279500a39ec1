/** On stderr, so that stdout holds the report alone. */
export function progress(message: string): void {
  console.error(`[${process.uptime().toFixed(0).padStart(4)} s] ${message}`);
}
