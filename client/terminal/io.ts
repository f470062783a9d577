import { printable } from "../../core/text.ts";
import { isYes } from "./replies.ts";

const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;
export type Style = keyof typeof CODES;

/** The one way that text reaches the terminal, so that no control character of a model's or a tool's does. */
export function write(stream: NodeJS.WriteStream, text: string, style?: Style): void {
  const colours = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== "dumb";
  stream.write(style && colours ? `\u001b[${CODES[style]}m${printable(text)}\u001b[0m` : printable(text));
}

/** Shows lines on a terminal for the time being, and returns what takes them off again. Anything else gets none. */
export function showBriefly(stream: NodeJS.WriteStream, lines: string[]): () => void {
  if (!stream.isTTY || process.env.TERM === "dumb") return () => {};
  // With wrapping off, each line takes one row, however wide its characters are.
  stream.write("\u001b[?7l");
  write(stream, lines.map((line) => `${line}\n`).join(""), "dim");
  stream.write("\u001b[?7h");
  return () => void stream.write(`\u001b[${lines.length}F\u001b[J`);
}

/** A line of the result, on standard output. */
export function print(text: string, style?: Style): void {
  write(process.stdout, `${text}\n`, style);
}

/** A file or a pipe gets the exact text; only a terminal needs protecting from it. */
export function printExactly(text: string): void {
  const whole = text.endsWith("\n") ? text : `${text}\n`;
  if (process.stdout.isTTY) write(process.stdout, whole);
  else process.stdout.write(whole);
}

/** A line about the work, on standard error. */
export function remark(text: string, style?: Style): void {
  write(process.stderr, `${text}\n`, style);
}

/** JSON.stringify leaves the control characters U+007F to U+009F as they are, and a terminal would obey them. */
export function printJson(value: unknown, compact = false): void {
  const json = JSON.stringify(value, null, compact ? undefined : 2);
  process.stdout.write(
    `${json.replace(/[\u007f-\u009f]/g, (control) => `\\u00${control.charCodeAt(0).toString(16)}`)}\n`,
  );
}

/** Whether there is a person to ask. */
export function isInteractive(): boolean {
  return Boolean(process.stdin.isTTY && process.stderr.isTTY);
}

/**
 * Undefined if input ends or `signal` aborts first. Ctrl-C acts as it does outside the question. `news` takes the
 * question off the screen and gives null, unless the person has begun to answer it.
 */
export async function askLine(question: string, signal?: AbortSignal): Promise<string | undefined>;
export async function askLine(
  question: string,
  signal: AbortSignal,
  news: AbortSignal,
): Promise<string | undefined | null>;
export async function askLine(
  question: string,
  signal?: AbortSignal,
  news?: AbortSignal,
): Promise<string | undefined | null> {
  const { createInterface, clearScreenDown, moveCursor } = await import("node:readline");
  if (news?.aborted) return null;
  if (signal?.aborted) return undefined;
  const lines = createInterface({ input: process.stdin, output: process.stderr, signal });
  return new Promise((resolve): void => {
    lines.on("SIGINT", () => process.kill(process.pid, "SIGINT"));
    const withdraw = (): void => {
      if (lines.line) return;
      const { cols, rows } = lines.getCursorPos();
      moveCursor(process.stderr, -cols, -rows);
      clearScreenDown(process.stderr);
      resolve(null);
      lines.close();
    };
    news?.addEventListener("abort", withdraw);
    lines.on("close", (): void => {
      news?.removeEventListener("abort", withdraw);
      resolve(undefined);
    });
    lines.question(printable(question), (line): void => {
      resolve(line);
      lines.close();
    });
  });
}

export async function confirm(question: string): Promise<boolean> {
  return isYes((await askLine(`${question} [y/N] `))?.trim() ?? "");
}
