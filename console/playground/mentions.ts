/** An @ that is not inside a word or a link, then letters and digits, which dots and dashes may join. */
const MENTION = /(?<![\p{L}\p{N}_@/])(@[\p{L}\p{N}_][\p{L}\p{M}\p{N}_]*(?:[.-][\p{L}\p{M}\p{N}_]+)*)/u;

/** The text in parts, of which every second one is a mention with its @. */
export function splitAtMentions(text: string): string[] {
  return text.split(MENTION);
}

export function mentionsIn(text: string): string[] {
  return [...new Set(splitAtMentions(text).flatMap((part, index) => (index % 2 ? [part.slice(1)] : [])))];
}
