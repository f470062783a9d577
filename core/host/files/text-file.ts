import { readFileSync, statSync } from "node:fs";
import { decodeUserText } from "./encoding.ts";
import { codeOf, messageOf, UsageError } from "../../errors.ts";

const MEGABYTE = 1024 * 1024;

/** Reads a file that a user names. `what` says what it is for, in errors: "script", "configuration file". */
export function readUserText(path: string, what: string, maxMegabytes = 16): string {
  const refuse = (reason: string): UsageError => new UsageError(`Cannot read the ${what} ${path}: ${reason}.`);
  let bytes: Buffer;
  try {
    const stats = statSync(path);
    if (stats.isDirectory()) throw refuse("it is a folder. Name a file");
    if (stats.size > maxMegabytes * MEGABYTE) throw refuse(`it is larger than the limit of ${maxMegabytes} MB`);
    bytes = readFileSync(path);
  } catch (error) {
    if (error instanceof UsageError) throw error;
    throw refuse(codeOf(error) === "ENOENT" ? "there is no such file. Check the path" : messageOf(error));
  }
  const text = decodeUserText(bytes);
  // PowerShell's >> adds UTF-16 to a file of any encoding.
  const zero = text.indexOf("\0");
  if (zero < 0) return text;
  const line = text.slice(0, zero).split("\n").length;
  throw refuse(`line ${line} holds a zero byte, so it is not text or its encoding is unclear. Save it as UTF-8 text`);
}
