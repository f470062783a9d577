// The workspace as a walk sees it: the disk, under the changes that the walk has pretended to make.
import { readdirSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { realPath } from "../../../core/host/files/real-path.ts";
import { tolerating } from "../../../core/host/files/unless-missing.ts";
import { isInside } from "../../../core/policy/globs.ts";
import type { Overlay } from "../../engine/tool.ts";
import { fileError, MISSING } from "./errors.ts";
import { readBytes } from "./text.ts";

type Change = NonNullable<ReturnType<Overlay["get"]>>;

/** `moved` from the path itself means that nothing has changed it. */
export function lookUp(overlay: Overlay | undefined, path: string): Change {
  for (let above = path; overlay?.size; above = dirname(above)) {
    const change = overlay.get(above);
    if (change?.kind === "moved") {
      const from = join(change.from, relative(above, path));
      // Policy judged the new path, where no link is yet. So it has not seen where a moved link leads.
      return realPath(from) === from ? { kind: "moved", from } : { kind: "removed" };
    }
    if (change && above === path) return change;
    // A folder that the walk made holds only what the walk put there.
    if (change) return { kind: "removed" };
    if (dirname(above) === above) break;
  }
  return { kind: "moved", from: path };
}

export function isUnchanged(overlay: Overlay | undefined, path: string): boolean {
  const change = lookUp(overlay, path);
  return change.kind === "moved" && change.from === path;
}

/** Undefined if nothing is there. */
export function kindAt(overlay: Overlay | undefined, path: string): "file" | "folder" | undefined {
  const change = lookUp(overlay, path);
  if (change.kind !== "moved") return change.kind === "removed" ? undefined : change.kind;
  const stats = tolerating(MISSING, () => statSync(change.from));
  return stats && (stats.isDirectory() ? "folder" : "file");
}

/** As `readBytes`. */
export function readThrough(overlay: Overlay | undefined, path: string, name: string): Buffer | undefined {
  const change = lookUp(overlay, path);
  if (change.kind === "moved") return readBytes(change.from, name);
  if (change.kind !== "file") throw fileError(change.kind === "folder" ? "EISDIR" : "ENOENT", name);
  // Appends are kept as pieces until someone reads, so that a loop of them copies nothing.
  // A search thread gets them as plain arrays of bytes.
  if (change.pieces.length > 1 || !Buffer.isBuffer(change.pieces[0])) change.pieces = [Buffer.concat(change.pieces)];
  return change.pieces[0];
}

export function namesIn(overlay: Overlay, folder: string, name: string): string[] {
  const kind = kindAt(overlay, folder);
  if (kind !== "folder") throw fileError(kind ? "ENOTDIR" : "ENOENT", name);
  const change = lookUp(overlay, folder);
  const names = new Set(change.kind === "moved" ? readdirSync(change.from) : []);
  for (const [path, { kind: now }] of overlay) {
    if (dirname(path) === folder) names[now === "removed" ? "delete" : "add"](basename(path));
  }
  return [...names];
}

/** The files at or under `root` that a search of the disk would miss, or find with other content. */
export function changedFiles(overlay: Overlay, root: string): string[] {
  const found = new Set<string>();
  const visit = (path: string): void => {
    const kind = kindAt(overlay, path);
    if (kind === "file") found.add(path);
    if (kind === "folder") for (const name of namesIn(overlay, path, path)) visit(join(path, name));
  };
  if (!isUnchanged(overlay, root)) visit(root);
  else for (const [path, { kind }] of overlay) if (kind !== "folder" && isInside(path, root)) visit(path);
  return [...found];
}

export function pretendFolder(overlay: Overlay, path: string, name: string): void {
  const kind = kindAt(overlay, path);
  if (kind === "file") throw fileError("EEXIST", name);
  if (kind === "folder") return;
  pretendFolder(overlay, dirname(path), name);
  overlay.set(path, { kind: "folder" });
}

export function pretendWrite(overlay: Overlay, path: string, name: string, bytes: Buffer): void {
  if (kindAt(overlay, path) === "folder") throw fileError("EISDIR", name);
  pretendFolder(overlay, dirname(path), name);
  overlay.set(path, { kind: "file", pieces: [bytes] });
}

export function pretendAppend(overlay: Overlay, path: string, name: string, bytes: Buffer): void {
  if (lookUp(overlay, path).kind !== "file") {
    const old = kindAt(overlay, path) ? readThrough(overlay, path, name) : Buffer.alloc(0);
    // Too large to hold, so later reads see it as it is on disk.
    if (!old) return;
    pretendWrite(overlay, path, name, old);
  }
  const change = lookUp(overlay, path);
  if (change.kind === "file") change.pieces.push(bytes);
}

/** Without `to`, it is removed. */
export function pretendMove(overlay: Overlay, from: string, name: string, to?: string): void {
  const kind = kindAt(overlay, from);
  if (!kind) throw fileError("ENOENT", name);
  const inner = kind === "folder" ? [...overlay].filter(([path]) => path !== from && isInside(path, from)) : [];
  const change = lookUp(overlay, from);
  overlay.set(from, { kind: "removed" });
  for (const [path] of inner) overlay.delete(path);
  if (to === undefined) return;
  overlay.set(to, change);
  for (const [path, each] of inner) overlay.set(join(to, relative(from, path)), each);
}
