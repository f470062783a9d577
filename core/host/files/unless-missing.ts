import { codeOf } from "../../errors.ts";

/** What `act` gives, or undefined if it fails with one of the codes. */
export function tolerating<T>(codes: string[], act: () => T): T | undefined {
  try {
    return act();
  } catch (error) {
    if (codes.includes(String(codeOf(error)))) return undefined;
    throw error;
  }
}

/** What `act` gives, or undefined if the file or folder that it needs does not exist. */
export function unlessMissing<T>(act: () => T): T | undefined {
  return tolerating(["ENOENT"], act);
}
