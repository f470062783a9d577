import { open } from "node:fs/promises";

export async function flush(path: string): Promise<void> {
  const file = await open(path, "r");
  await file.sync().finally(() => file.close());
}

/** For a change that stands even if this fails, as one to a folder: some file systems cannot flush those. */
export function tryToFlush(path: string): Promise<void> {
  return flush(path).catch(() => undefined);
}
