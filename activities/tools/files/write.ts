import { statSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { z } from "zod";
import { messageOf } from "../../../core/errors.ts";
import type { ShortDiff } from "../../../core/events.ts";
import { tolerating } from "../../../core/host/files/unless-missing.ts";
import { builtIn, type Overlay, type SessionContext, type Tool, ToolError } from "../../engine/tool.ts";
import { appendToFile, interruptAppend } from "./append.ts";
import { applyEdit } from "./edit-text.ts";
import { explain, explaining, fileError, MISSING } from "./errors.ts";
import { encodeAppended, encodeRewritten, sampleOf } from "./keep-encoding.ts";
import { kindAt, pretendAppend, pretendWrite, readThrough } from "./overlay.ts";
import { conductOn, digest, locate, reads, writes } from "./paths.ts";
import { previewOfAppend, previewOfChange } from "./preview.ts";
import { interruptReplace, replaceFile } from "./replace.ts";
import { MAX_DIFFED_BYTES, shortDiff } from "./short-diff.ts";
import { readBytes, readPart, SIZE_LIMIT } from "./text.ts";

const writeInput = z.strictObject({
  path: z.string(),
  content: z.string(),
  encoding: z.enum(["base64", "utf-8"]).optional(),
  overwrite: z.boolean().optional(),
  append: z.boolean().optional(),
  mode: z.int().min(0).max(0o7777).optional(),
});
type Write = z.input<typeof writeInput>;

/** The bytes to write. Text takes the encoding of the file's `old` bytes, if there are any. */
function contentOf({ path, content, encoding, append }: Write, old?: Buffer): Buffer {
  if (!encoding && old) return (append ? encodeAppended : encodeRewritten)(path, content, old);
  if (encoding !== "base64") return Buffer.from(content);
  const digits = content.replace(/\s+/g, "").replace(/={1,2}$/, "");
  if (/[^\w+/-]/.test(digits) || digits.length % 4 === 1) {
    throw new ToolError("content is not base64. Encode it, or leave out encoding to write text.", "EINVAL");
  }
  return Buffer.from(digits, "base64");
}

function contentFor(args: Write, { target, exists }: { target: string; exists: boolean }): Buffer {
  if (!exists || args.encoding) return contentOf(args);
  // ASCII is the same in every encoding that has no mark, so the file's first bytes are all that must be read.
  const isAscii = Buffer.byteLength(args.content) === args.content.length;
  return contentOf(args, isAscii ? readPart(target, 0, 3) : sampleOf(target, args.path));
}

function readForEdit(target: string, name: string, overlay?: Overlay): Buffer {
  const bytes = readThrough(overlay, target, name);
  if (!bytes) throw fileError("EFBIG", name, `it is larger than ${SIZE_LIMIT}. Change it with a command`);
  return bytes;
}

/** Undefined if there is no such file yet. */
function oldContent(path: string, session: SessionContext): Buffer | undefined {
  return tolerating(MISSING, () => readForEdit(locate(path, session), path, session.overlay));
}

function digestOfContent(path: string, session: SessionContext): string {
  try {
    const old = oldContent(path, session);
    return old ? digest(old) : "missing";
  } catch (error) {
    // No diff was made from it either.
    return messageOf(error);
  }
}

async function previewChange(path: string, session: SessionContext, change: (old?: Buffer) => Buffer): Promise<string> {
  try {
    return await previewOfChange(path, oldContent(path, session), change);
  } catch (error) {
    return `No diff: ${messageOf(explain(error, path))}`;
  }
}

async function diffOfRewrite(file: { target: string; exists: boolean }, bytes: Buffer): Promise<ShortDiff | undefined> {
  const { target, exists } = file;
  if (!exists) return shortDiff(target, undefined, bytes);
  const read = (): Buffer | undefined =>
    statSync(target).size > MAX_DIFFED_BYTES ? undefined : readBytes(target, target);
  const old = tolerating([...MISSING, "EACCES"], read);
  return old && shortDiff(target, old, bytes);
}

export const writeFileTool: Tool = builtIn({
  name: "write_file",
  description: "Write or append to a file, making its folders. overwrite: false refuses an existing file.",
  brief: { omit: ["encoding", "overwrite", "mode", "bytes"] },
  input: writeInput,
  output: z.strictObject({ bytes: z.number() }),
  effects: ["write"],
  recovery: "reconcile",
  inspect: ({ path }, session) => ({ subjects: [writes(locate(path, session))] }),
  summarize: ({ path }) => path,
  previewLanguage: "diff",
  conduct: ({ path, append }, session) =>
    append ? conductOn(session, [path], "harmful", "part") : conductOn(session, [path], "harmless", "whole"),
  preview: (args, session) =>
    args.append && kindAt(session.overlay, locate(args.path, session))
      ? previewOfAppend(args.path, contentOf(args))
      : previewChange(args.path, session, (old) => contentOf(args, old)),
  contentBefore: ({ path, append }, session) => (append ? undefined : digestOfContent(path, session)),
  rehearse(args, session) {
    const { path, append, overwrite } = args;
    const target = locate(path, session);
    const change = session.overlay.get(target);
    const exists = kindAt(session.overlay, target) !== undefined;
    if (exists && overwrite === false) throw fileError("EEXIST", path);
    const sample =
      change?.kind === "file" ? change.pieces[0] : exists ? readThrough(session.overlay, target, path) : undefined;
    const content = contentOf(args, sample);
    (append ? pretendAppend : pretendWrite)(session.overlay, target, path, content);
    return { bytes: content.length };
  },
  async run(args, call) {
    const { path, mode } = args;
    const exclusive = args.overwrite === false;
    if (args.append) {
      call.showDiff?.(await shortDiff(locate(path, call), undefined, contentOf(args)));
      return appendToFile(call, { path, mode, exclusive, content: (file) => contentFor(args, file) });
    }
    return replaceFile(
      call,
      path,
      async (file) => {
        if (file.exists && exclusive) throw fileError("EEXIST", path);
        const content = contentFor(args, file);
        await writeFile(file.staged, content, { flag: "r+" });
        call.showDiff?.(await diffOfRewrite(file, content));
        return { bytes: content.length };
      },
      mode,
    );
  },
  interrupt: ({ path, append }, call) => (append ? interruptAppend(call) : interruptReplace(call, path)),
});

export const editFile: Tool = builtIn({
  name: "edit_file",
  description: "Replace old_string, which must occur exactly once unless replace_all.",
  brief: { omit: ["replacements"] },
  input: z.strictObject({
    path: z.string(),
    old_string: z.string().min(1),
    new_string: z.string(),
    replace_all: z.boolean().optional(),
  }),
  output: z.strictObject({ replacements: z.number() }),
  effects: ["write"],
  recovery: "reconcile",
  inspect({ path }, session) {
    // A miss quotes the file, so an edit reads it too.
    const target = locate(path, session);
    return { subjects: [writes(target), reads(target)] };
  },
  summarize: ({ path }) => path,
  previewLanguage: "diff",
  preview: (edit, session) =>
    previewChange(edit.path, session, (old) => {
      if (!old) throw fileError("ENOENT", edit.path);
      return applyEdit(old, edit).bytes;
    }),
  conduct: ({ path }, session) => conductOn(session, [path], "harmless", "part"),
  contentBefore: ({ path }, session) => digestOfContent(path, session),
  rehearse(edit, session) {
    const target = locate(edit.path, session);
    const old = explaining(edit.path, () => readForEdit(target, edit.path, session.overlay));
    const { bytes, replacements } = applyEdit(old, edit);
    pretendWrite(session.overlay, target, edit.path, bytes);
    return { replacements };
  },
  run: (edit, call) =>
    replaceFile(call, edit.path, async ({ staged, target }) => {
      const old = readForEdit(target, edit.path);
      const { bytes, replacements } = applyEdit(old, edit);
      await writeFile(staged, bytes, { flag: "r+" });
      call.showDiff?.(await shortDiff(target, old, bytes));
      return { replacements };
    }),
  interrupt: ({ path }, call) => interruptReplace(call, path),
});
