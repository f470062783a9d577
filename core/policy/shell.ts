/** One program with its arguments. */
export interface SimpleCommand {
  /** As typed. */
  source: string;
  /** With quotes and redirections removed. */
  words: string[];
}

interface ParsedCommand {
  /** Those inside substitutions too. */
  parts: SimpleCommand[];
  /** The parts do not tell all that it does: it substitutes, groups, writes to a file or is malformed. */
  opaque: boolean;
}

const MAX_NESTING = 32;
const REDIRECTION = /<<<|<<-?|>>|[<>]&|>\||<>|[<>]/y;
const PLAIN_VARIABLE = /\$\{\w+\}/y;

/** Splits a POSIX shell command into the programs that it runs. Whatever it is unsure of makes the result opaque. */
export function parseCommand(command: string): ParsedCommand {
  const scanner = new Scanner(command);
  scanner.list("", 0);
  return { parts: scanner.parts, opaque: scanner.opaque };
}

class Scanner {
  readonly parts: SimpleCommand[] = [];
  opaque = false;
  private readonly text: string;
  private at = 0;
  private documentEnds: string[] = [];

  constructor(text: string) {
    this.text = text;
  }

  /** Reads commands up to and including `closer`. */
  list(closer: string, depth: number): void {
    let words: string[] = [];
    let start = this.at;
    let end = this.at;
    const finishPart = (): void => {
      if (words.length > 0) this.parts.push({ source: this.text.slice(start, end).trim(), words });
      words = [];
      start = this.at;
    };
    while (this.at < this.text.length) {
      const char = this.text.charAt(this.at);
      if (char === closer || ";&|\n()".includes(char)) {
        this.at++;
        finishPart();
        if (char === closer) return;
        if (char === "\n") this.skipDocuments();
        if (char === "(" || char === ")") this.opaque = true;
        if (char === "(") this.nested(")", depth);
      } else if (char === "#") this.skipLine();
      else if (!this.skipBlanks()) {
        if (char === "<" || char === ">") this.redirection(closer, depth);
        else {
          const from = this.at;
          const word = this.word(closer, depth);
          const isDescriptor = this.at === from + 1 && /^\d[<>]/.test(this.text.slice(from, from + 2));
          if (!isDescriptor) words.push(word);
        }
        end = this.at;
      }
    }
    finishPart();
  }

  private nested(closer: string, depth: number): void {
    this.opaque = true;
    if (depth < MAX_NESTING) this.list(closer, depth + 1);
  }

  private word(closer: string, depth: number): string {
    let word = "";
    let quoted = false;
    while (this.at < this.text.length) {
      const char = this.text.charAt(this.at);
      if (!quoted && (char === closer || " \t\n;&|()<>".includes(char))) return word;
      const next = this.text.charAt(++this.at);
      if (char === '"') quoted = !quoted;
      else if (char === "'" && !quoted) word += this.singleQuoted();
      else if (char === "`") this.nested("`", depth);
      else if (char === "\\") {
        if (quoted && !'$`"\\\n'.includes(next)) word += char;
        if (next !== "\n") word += next;
        // A line break can split `$(` in two.
        else if (this.text[this.at - 2] === "$") this.opaque = true;
        this.at++;
      } else if (char === "$" && next === "(") {
        this.at++;
        this.nested(")", depth);
      } else {
        if (char === "$" && this.startsExpansion(next, quoted)) this.opaque = true;
        word += char;
      }
    }
    if (quoted) this.opaque = true;
    return word;
  }

  /** Whether the `$` just read starts something with quoting rules of its own. */
  private startsExpansion(next: string, quoted: boolean): boolean {
    PLAIN_VARIABLE.lastIndex = this.at - 1;
    return next === "[" || (next === "'" && !quoted) || (next === "{" && !PLAIN_VARIABLE.test(this.text));
  }

  private singleQuoted(): string {
    const close = this.text.indexOf("'", this.at);
    if (close < 0) this.opaque = true;
    const content = this.text.slice(this.at, close < 0 ? undefined : close);
    this.at += content.length + 1;
    return content;
  }

  private redirection(closer: string, depth: number): void {
    REDIRECTION.lastIndex = this.at;
    const operator = REDIRECTION.exec(this.text)?.[0] ?? ">";
    this.at += operator.length;
    this.skipBlanks();
    const target = this.word(closer, depth);
    if (operator === "<<" || operator === "<<-") {
      this.documentEnds.push(target);
      this.opaque = true;
    } else if (target !== "/dev/null" && !(operator.endsWith("&") && /^[\d-]$/.test(target))) this.opaque = true;
  }

  private skipBlanks(): boolean {
    const from = this.at;
    for (;;) {
      if (this.text[this.at] === " " || this.text[this.at] === "\t") this.at++;
      else if (this.text.startsWith("\\\n", this.at)) this.at += 2;
      else return this.at > from;
    }
  }

  private skipLine(): string {
    const end = this.text.indexOf("\n", this.at);
    const line = this.text.slice(this.at, end < 0 ? undefined : end);
    this.at += line.length;
    return line;
  }

  private skipDocuments(): void {
    for (const end of this.documentEnds.splice(0)) {
      while (this.at < this.text.length && this.skipLine().trim() !== end) this.at++;
    }
  }
}
