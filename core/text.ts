/** Replaces lone surrogates, which providers refuse and UTF-8 cannot hold. */
export function wellFormed(text: string): string {
  return text.toWellFormed();
}

/** No character that people write, such as a flag or a family, has more code units than this. */
const LONGEST_CHARACTER = 64;
let segmenter: Intl.Segmenter | undefined;

/** Where the character around `index` starts and ends. Both are `index` if that lies between two characters. */
function characterAround(text: string, index: number): [start: number, end: number] {
  if (index <= 0 || index >= text.length) return [index, index];
  if (text.charCodeAt(index - 1) < 0x300 && text.charCodeAt(index) < 0x300) return [index, index];
  // Starting after a flag's first half would pair all the following ones wrongly.
  let from = Math.max(0, index - LONGEST_CHARACTER);
  while (from > 0 && /[\udc00-\udfff\ud83c]/.test(text.charAt(from))) from--;
  const near = (segmenter ??= new Intl.Segmenter()).segment(text.slice(from, index + LONGEST_CHARACTER));
  const { index: offset, segment } = near.containing(index - from)!;
  if (from + offset === index) return [index, index];
  if (segment.length < LONGEST_CHARACTER) return [from + offset, from + offset + segment.length];
  return text.codePointAt(index - 1)! > 0xffff ? [index - 1, index + 1] : [index, index];
}

/** The start of a text, in at most `length` code units. It splits no character, not even one of several code points. */
export function headOf(text: string, length: number): string {
  return text.slice(0, characterAround(text, Math.max(0, length))[0]);
}

/** The end of a text, as `headOf` gives its start. */
export function tailOf(text: string, length: number): string {
  return text.slice(characterAround(text, Math.max(0, text.length - length))[1]);
}

/** Keeps the head and tail of a text longer than `limit` characters, and says how much lay between. */
export function clip(text: string, limit: number): string {
  if (text.length <= limit) return wellFormed(text);
  const half = Math.floor(limit / 2);
  const [head, tail] = [headOf(text, half), tailOf(text, half)];
  return wellFormed(`${head}\n… ${text.length - head.length - tail.length} characters left out …\n${tail}`);
}

/** Keeps the start of a text longer than `limit` characters. */
export function shorten(text: string, limit: number): string {
  return wellFormed(text.length <= limit ? text : `${headOf(text, limit - 1)}…`);
}

/** The start of a text as one printable line. */
export function oneLine(text: string, limit = 120): string {
  const start = headOf(text, limit * 8);
  return shorten(printable(start).replace(/\s+/g, " ").trim(), limit);
}

// oxlint-disable-next-line no-control-regex
const CONTROLS = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;

/** Makes text safe for a terminal: each control character but tab and newline shows as a visible symbol. */
export function printable(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(CONTROLS, (control: string): string => {
    const code = control.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : "\ufffd";
  });
}

/** `1,234` */
export function formatCount(count: number): string {
  return count.toLocaleString("en-US");
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Whether `text` fits `pattern`, in which `*` stands for any run of characters. It never backtracks. */
export function matchesWildcard(pattern: string, text: string): boolean {
  const [first = "", ...rest] = pattern.split("*");
  const last = rest.pop();
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let from = first.length;
  for (const part of rest) {
    const found = text.indexOf(part, from);
    if (found < 0) return false;
    from = found + part.length;
  }
  return text.length - last.length >= from && text.endsWith(last);
}

/** A rough count for budgets and listings, where a real tokenizer would cost more than it tells. */
export function estimateTokens(text: string): number {
  return Math.ceil(text.length / 4);
}
