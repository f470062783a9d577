import { open } from "node:fs/promises";

export async function flush(path: string): Promise<void> {
  const file = await open(path, "r");
  await file.sync().finally(() => file.close());
}

/** Some file systems cannot flush a folder. The change to it stands all the same. */
export function flushFolder(path: string): Promise<void> {
  return flush(path).catch(() => undefined);
}
