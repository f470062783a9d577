// Keeps the cost of laying out a model's Markdown in bounds, in the chat and on the web page.

const SECTION_LENGTH = 2000;
/** Nesting and runs of emphasis marks far past real use, on which the parser would take seconds. */
const TANGLED = /^(?: *(?:>|[-*+] |\d+[.)] )){16}|^ {64,}[-*+\d]|^(?:[^*_\n]*[*_]+(?![*_])){200}/m;

export function isTangled(text: string): boolean {
  return TANGLED.test(text);
}

/** Divides at blank lines that lie outside code and before a line that continues nothing. */
export function sectionsOf(text: string): string[] {
  const sections: string[] = [];
  let start = 0;
  let fence: string | undefined;
  for (const { 1: mark, index } of text.matchAll(/^ {0,3}(`{3,}|~{3,})|\n\n(?=\S)/gm)) {
    if (mark) fence = fence === undefined ? mark : mark.startsWith(fence) ? undefined : fence;
    else if (fence === undefined && index - start >= SECTION_LENGTH) {
      sections.push(text.slice(start, index));
      start = index + 2;
    }
  }
  return [...sections, text.slice(start)];
}
