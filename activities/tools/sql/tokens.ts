/** `word` is the text in upper case, or empty for something quoted. */
export type Token = { text: string; word: string; start: number };

const TOKEN_START = /\s+|--[^\n]*|\/\*|['"`[]|[?:@$]?[\w$\u0080-\uffff]+|[^]/y;

function* tokensOf(sql: string): Generator<Token> {
  for (let start = 0, end = 0; start < sql.length; start = end) {
    TOKEN_START.lastIndex = start;
    const head = (TOKEN_START.exec(sql) as RegExpExecArray)[0];
    end = start + head.length;
    const closer = head === "/*" ? "*/" : head === "[" ? "]" : /^['"`]$/.test(head) ? head : undefined;
    while (closer) {
      const found = sql.indexOf(closer, end);
      end = found < 0 ? sql.length : found + closer.length;
      // A doubled quote stands for itself.
      if (closer !== head || sql[end] !== head) break;
      end++;
    }
    const text = sql.slice(start, end);
    if (!/^(\s|--|\/\*)/.test(head)) yield { text, word: closer ? "" : text.toUpperCase(), start };
  }
}

/** The tokens of each statement, without spaces and comments. */
export function split(sql: string): Token[][] {
  const statements: Token[][] = [];
  let current: Token[] = [];
  for (const token of tokensOf(sql)) {
    // A trigger's body has semicolons of its own, and ends with "; END".
    const inTrigger = (): boolean =>
      current.slice(0, 3).some(({ word }, at) => word === "TRIGGER" && at > 0 && current[0]?.word === "CREATE") &&
      !(current.at(-1)?.word === "END" && current.at(-2)?.word === ";");
    if (token.word !== ";" || inTrigger()) current.push(token);
    else {
      statements.push(current);
      current = [];
    }
  }
  return [...statements, current].filter((tokens) => tokens.length > 0);
}

export function unquote({ text, word }: Token): string {
  const quote = text[0] as string;
  return word ? text : text.slice(1, -1).replaceAll(quote + quote, quote);
}
