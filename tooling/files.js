import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("..", import.meta.url));

/** Where set-up keeps its locks and what it last built. It is no part of the package. */
export const NOTES = "dist/.setup";

/** The files under `folder`, relative to it and sorted, without hidden ones. */
export function listFiles(folder) {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith(".") && name !== "node_modules")
    .flatMap((entry) =>
      entry.isDirectory() ? listFiles(join(folder, entry.name)).map((file) => join(entry.name, file)) : [entry.name],
    )
    .sort();
}

/** A file's text, or undefined if there is no such file. */
export function readIfThere(path) {
  return existsSync(path) ? readFileSync(path, "utf8") : undefined;
}

/** A running worker loads files at any moment, and must never see half of one. */
export function writeIfChanged(path, text) {
  if (readIfThere(path) === text) return;
  mkdirSync(dirname(path), { recursive: true });
  const staged = join(dirname(path), `.next-${process.pid}`);
  writeFileSync(staged, text);
  renameSync(staged, path);
}

/** A hash of the names and contents of `files`, which are relative to `folder`. */
export function hashFiles(folder, files) {
  const hash = createHash("sha256");
  for (const file of files) {
    hash.update(`${file}\0`);
    if (existsSync(join(folder, file))) hash.update(readFileSync(join(folder, file)));
  }
  return hash.digest("hex").slice(0, 16);
}
