/** How much is kept of a script's logs: of one exchange in the sandbox, and of all of them in the store. */
export const KEPT_LOG_CHARACTERS = 8_000_000;
export const MAX_LOG_LINE = 1_000_000;
const KEPT_LINES = 100_000;

/** The latest lines that a script has logged in one exchange. */
export class LatestLines {
  #lines: string[] = [];
  /** The index of the oldest line that is kept. */
  #first = 0;
  #characters = 0;
  #dropped = 0;

  add(line: string): void {
    this.#lines.push(line);
    this.#characters += line.length;
    while (this.#characters > KEPT_LOG_CHARACTERS || this.#lines.length - this.#first > KEPT_LINES) {
      this.#characters -= this.#lines[this.#first]!.length;
      this.#lines[this.#first++] = "";
      this.#dropped++;
    }
    if (this.#first > KEPT_LINES) [this.#lines, this.#first] = [this.#lines.slice(this.#first), 0];
  }

  take(): string[] {
    const lines = this.#lines;
    if (this.#dropped > 0) lines.splice(0, this.#first, `… ${this.#dropped} earlier lines dropped …`);
    this.#lines = [];
    this.#first = this.#characters = this.#dropped = 0;
    return lines;
  }
}
