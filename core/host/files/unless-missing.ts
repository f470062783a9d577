import { codeOf } from "../../errors.ts";

/** What `act` gives, or undefined if the file or folder that it needs does not exist. */
export function unlessMissing<T>(act: () => T): T | undefined {
  try {
    return act();
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error;
  }
}
