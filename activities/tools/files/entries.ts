import * as fs from "node:fs";
import { readdir, rm } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { z } from "zod";
import { tolerating } from "../../../core/host/files/unless-missing.ts";
import { policyContextOf } from "../../engine/policy-context.ts";
import { isInside } from "../../../core/policy/globs.ts";
import { builtIn, type Tool, ToolError } from "../../engine/tool.ts";
import { denialFor } from "./denial.ts";
import { fileError, requireFileName } from "./errors.ts";
import { type GatedEffect, interruptGated, runGated } from "./gate.ts";
import type { Attempt } from "./once.ts";
import { kindAt, pretendFolder, pretendMove } from "./overlay.ts";
import {
  conductOn,
  entryAt,
  identityOf,
  isFolderAt,
  locate,
  locateEntry,
  reads,
  scratchName,
  writes,
} from "./paths.ts";

/** Refuses a folder that holds something protected, or that would put something in a protected place. */
async function checkContents(call: Attempt, folder: string, destination?: string): Promise<void> {
  const denial = denialFor(destination ? "move" : "remove", "write", policyContextOf(call));
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    call.signal.throwIfAborted();
    const [from, to] = [join(folder, entry.name), destination && join(destination, entry.name)];
    const reason = denial(from) ?? (to && denial(to));
    if (reason) throw new ToolError(`Nothing was changed: ${reason}`, "EACCES");
    if (entry.isDirectory()) await checkContents(call, from, to);
  }
}

/** The entry that a move or a removal takes away. */
function source(call: Attempt, entry: string, name: string): { folder: string; identity: string; isFolder: boolean } {
  if (isInside(call.workspace, entry))
    throw fileError("EBUSY", name, "the workspace itself must stay. Name something in it");
  if (entry === call.scratch)
    throw fileError("EBUSY", name, "the scratch folder itself must stay. Name something in it");
  const identity = identityOf(entry);
  if (identity === null) throw fileError("ENOENT", name);
  return { folder: dirname(entry), identity, isFolder: isFolderAt(entry) };
}

function making({ path, mode }: { path: string; mode?: number | undefined }, call: Attempt): GatedEffect {
  const target = locate(path, call);
  let folder = dirname(target);
  return {
    name: path,
    async prepare() {
      while (!entryAt(folder)) folder = dirname(folder);
      return { folder, identity: null };
    },
    act(gate) {
      // One level at a time: if a retry has deleted the gate, a recursive mkdir would not fail but make it a folder.
      let next = gate;
      for (const name of relative(folder, target).split("/")) {
        next = join(next, name);
        tolerating(["EEXIST"], () => fs.mkdirSync(next, mode));
      }
      if (!fs.statSync(next).isDirectory()) throw fileError("EEXIST", path);
    },
    happened: () => isFolderAt(target),
  };
}

function moving(args: { from: string; to: string }, call: Attempt): GatedEffect {
  const from = locateEntry(args.from, call);
  const to = locateEntry(args.to, call);
  return {
    name: `${args.from} → ${args.to}`,
    async prepare() {
      const entry = source(call, from, args.from);
      if (!entry.isFolder) requireFileName(args.to);
      if (!entryAt(dirname(to))) throw fileError("ENOENT", args.to, "its folder does not exist. Make it with mkdir");
      if (entry.isFolder) await checkContents(call, from, to);
      return entry;
    },
    // The new name keeps its spelling, which matters where only the letter case changes.
    act: (gate) => fs.renameSync(join(gate, basename(from)), from === to ? join(dirname(to), basename(args.to)) : to),
    happened(identity) {
      if (identityOf(from) === identity) return false;
      return identityOf(to) === identity ? true : undefined;
    },
  };
}

function removing({ path, recursive }: { path: string; recursive?: boolean | undefined }, call: Attempt): GatedEffect {
  const target = locateEntry(path, call);
  // A folder is removed atomically, by renaming it to a hidden name. Any attempt may then delete its contents.
  const trash = join(dirname(target), scratchName(call.callId));
  let isFolder = false;
  return {
    name: path,
    async prepare() {
      const entry = source(call, target, path);
      isFolder = entry.isFolder;
      if (isFolder && recursive) await checkContents(call, target);
      return entry;
    },
    act(gate) {
      const entry = join(gate, basename(target));
      if (!isFolder) fs.unlinkSync(entry);
      else if (recursive) fs.renameSync(entry, trash);
      else fs.rmdirSync(entry);
    },
    happened: (identity) => identityOf(target) !== identity,
    async sweep() {
      if (!entryAt(trash)) return;
      await rm(trash, { recursive: true, force: true }).catch((error: NodeJS.ErrnoException) => {
        const rest = relative(call.workspace, trash);
        throw fileError(
          error.code ?? "EIO",
          path,
          `part of it could not be deleted and is now in ${rest}. Check the modes there`,
        );
      });
    },
  };
}

function changingMode({ path, mode }: { path: string; mode: number }, call: Attempt): GatedEffect {
  const target = locate(path, call);
  return {
    name: path,
    prepare: async () => ({ folder: dirname(target), identity: null }),
    act: (gate) => fs.chmodSync(join(gate, basename(target)), mode),
    happened: () => Number(entryAt(target)?.mode) % 0o10000 === mode,
  };
}

const octal = (mode: number): string => mode.toString(8).padStart(3, "0");

export const chmod: Tool = builtIn({
  name: "chmod",
  description: "Set permissions, such as 0o755.",
  // The limit also catches 644 and 755 written as decimals.
  brief: {},
  input: z.strictObject({ path: z.string(), mode: z.int().min(0).max(0o777) }),
  output: z.null(),
  effects: ["write"],
  recovery: "reconcile",
  inspect: ({ path }, session) => ({ subjects: [writes(locate(path, session))] }),
  summarize: ({ path, mode }) => `${octal(mode)} ${path}`,
  previewLanguage: "bash",
  preview: ({ path, mode }) => `chmod ${octal(mode)} ${JSON.stringify(path)}`,
  conduct: ({ path }, session) => conductOn(session, [path], "harmless"),
  rehearse({ path }, session) {
    if (!kindAt(session.overlay, locate(path, session))) throw fileError("ENOENT", path);
    return null;
  },
  run: (args, call) => runGated(call, changingMode(args, call)),
  interrupt: (args, call) => interruptGated(call, changingMode(args, call)),
});

export const mkdir: Tool = builtIn({
  name: "mkdir",
  description: "Make a folder and its parents, if missing.",
  brief: { note: "with parents", omit: ["mode"] },
  input: z.strictObject({ path: z.string(), mode: z.int().min(0).max(0o7777).optional() }),
  output: z.null(),
  effects: ["write"],
  recovery: "reconcile",
  inspect: ({ path }, session) => ({ subjects: [writes(locate(path, session))] }),
  summarize: ({ path }) => path,
  conduct: ({ path }, session) => conductOn(session, [path], "harmless"),
  rehearse({ path }, session) {
    pretendFolder(session.overlay, locate(path, session), path);
    return null;
  },
  run: (args, call) => runGated(call, making(args, call)),
  interrupt: (args, call) => interruptGated(call, making(args, call)),
});

export const move: Tool = builtIn({
  name: "move",
  description: "Rename a file or folder. to is the full new path; a file there is replaced.",
  brief: { note: "replaces a file" },
  input: z.strictObject({ from: z.string(), to: z.string() }),
  output: z.null(),
  effects: ["write"],
  recovery: "reconcile",
  inspect({ from, to }, session) {
    // Under its new name the content can be read, so it must be readable under the old one.
    const entry = locateEntry(from, session);
    const deep = isFolderAt(entry);
    return { subjects: [writes(entry, deep), reads(entry), writes(locateEntry(to, session), deep)] };
  },
  summarize: ({ from, to }) => `${from} → ${to}`,
  conduct: ({ from, to }, session) => conductOn(session, [from, to], "harmless", "whole"),
  rehearse({ from, to }, session) {
    pretendMove(session.overlay, locateEntry(from, session), from, locateEntry(to, session));
    return null;
  },
  run: (args, call) => runGated(call, moving(args, call)),
  interrupt: (args, call) => interruptGated(call, moving(args, call)),
});

export const remove: Tool = builtIn({
  name: "remove",
  description: "Delete a file, link or empty folder; with recursive, a whole folder.",
  brief: {},
  input: z.strictObject({ path: z.string(), recursive: z.boolean().optional() }),
  output: z.null(),
  effects: ["write"],
  recovery: "reconcile",
  inspect({ path, recursive = false }, session) {
    const entry = locateEntry(path, session);
    return { subjects: [writes(entry, recursive && isFolderAt(entry))] };
  },
  summarize: ({ path, recursive }) => (recursive ? `${path} (recursive)` : path),
  conduct: ({ path }, session) => conductOn(session, [path], "harmless", "whole"),
  rehearse({ path }, session) {
    pretendMove(session.overlay, locateEntry(path, session), path);
    return null;
  },
  run: (args, call) => runGated(call, removing(args, call)),
  interrupt: (args, call) => interruptGated(call, removing(args, call)),
});
