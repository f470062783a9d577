/** Replaces lone surrogates, which providers refuse and UTF-8 cannot hold. */
export function wellFormed(text: string): string {
  return text.toWellFormed();
}

/** Keeps the head and tail of a text longer than `limit` characters, and says how much lay between. */
export function clip(text: string, limit: number): string {
  if (text.length <= limit) return wellFormed(text);
  const half = Math.floor(limit / 2);
  return wellFormed(`${text.slice(0, half)}\n… ${text.length - 2 * half} characters left out …\n${text.slice(-half)}`);
}

/** Keeps the start of a text longer than `limit` characters. */
export function shorten(text: string, limit: number): string {
  return wellFormed(text.length <= limit ? text : `${text.slice(0, limit - 1)}…`);
}

/** The start of a text as one printable line. */
export function oneLine(text: string, limit = 120): string {
  const start = text.slice(0, limit * 8);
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
