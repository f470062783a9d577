import { lstatSync, type Stats, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { setImmediate as breathe } from "node:timers/promises";
import { z } from "zod";
import { tolerating } from "../../../core/host/files/unless-missing.ts";
import { policyContextOf } from "../../engine/policy-context.ts";
import { builtIn, type Overlay, type Tool } from "../../engine/tool.ts";
import { denialFor } from "./denial.ts";
import { explain, explaining, fileError, MISSING } from "./errors.ts";
import { lookUp, namesIn, readThrough } from "./overlay.ts";
import { absolute, locate, reads, SCRATCH_PREFIX } from "./paths.ts";

const type = z.enum(["file", "directory", "symlink", "other"]);
const entry = z.strictObject({ name: z.string(), type, size: z.number() });
type Entry = z.output<typeof entry>;

function typeOf(stats: Stats): Entry["type"] {
  if (stats.isFile()) return "file";
  if (stats.isDirectory()) return "directory";
  return stats.isSymbolicLink() ? "symlink" : "other";
}

interface Status extends Omit<Entry, "name"> {
  modified: Date;
  mode: number;
}

function statusOf(
  overlay: Overlay | undefined,
  path: string,
  name: string,
  look: (file: string) => Stats | undefined,
): Status | undefined {
  const change = lookUp(overlay, path);
  if (change.kind === "removed") return undefined;
  if (change.kind === "folder") return { type: "directory", size: 0, modified: new Date(), mode: 0o755 };
  if (change.kind === "file")
    return { type: "file", size: readThrough(overlay, path, name)?.length ?? 0, modified: new Date(), mode: 0o644 };
  const stats = explaining(name, () => look(change.from));
  return stats && { type: typeOf(stats), size: stats.size, modified: stats.mtime, mode: stats.mode & 0o7777 };
}

function describe({ name, type, size }: Entry): string {
  if (type === "directory") return `${name}/`;
  return `${name}\t${type === "file" ? size : type}`;
}

export const listDirectory: Tool = builtIn({
  name: "list_directory",
  description: "A folder's entries, sorted.",
  brief: {},
  input: z.strictObject({ path: z.string().optional() }),
  output: z.array(entry),
  effects: ["read"],
  recovery: "repeat",
  inline: true,
  inspect: ({ path = "." }, session) => ({ subjects: [reads(locate(path, session))] }),
  summarize: ({ path = "." }) => path,
  display: (entries) => (entries as Entry[]).map(describe).join("\n") || "(empty folder)",
  async run({ path = "." }, call) {
    const folder = locate(path, call);
    const denial = denialFor("list_directory", "read", policyContextOf(call));
    const { overlay } = call;
    const names = overlay
      ? namesIn(overlay, folder, path)
      : await readdir(folder).catch((error: unknown) => Promise.reject(explain(error, path)));
    const entries: Entry[] = [];
    for (const [index, name] of names.sort().entries()) {
      if (index % 1000 === 999) await breathe(undefined, { signal: call.signal });
      if (name.startsWith(SCRATCH_PREFIX) || denial(join(folder, name))) continue;
      const found = statusOf(overlay, join(folder, name), path, (file) => lstatSync(file, { throwIfNoEntry: false }));
      if (found) entries.push({ name, type: found.type, size: found.size });
    }
    return entries;
  },
});

export const stat: Tool = builtIn({
  name: "stat",
  description: "What a path leads to. modified is an ISO time.",
  brief: { omit: ["mode"] },
  input: z.strictObject({ path: z.string() }),
  output: z.strictObject({ type, size: z.number(), modified: z.string(), mode: z.number() }),
  effects: ["read"],
  recovery: "repeat",
  inline: true,
  inspect: ({ path }, session) => ({ subjects: [reads(locate(path, session))] }),
  summarize: ({ path }) => path,
  run({ path }, call) {
    const target = call.overlay ? locate(path, call) : absolute(path, call);
    const found = statusOf(
      call.overlay,
      target,
      path,
      (file) => tolerating(MISSING, () => statSync(file)) ?? lstatSync(file),
    );
    if (!found) throw fileError("ENOENT", path);
    return { ...found, modified: found.modified.toISOString() };
  },
});
