import { writeFile } from "node:fs/promises";
import { z } from "zod";
import { messageOf } from "../../../core/errors.ts";
import { plural } from "../../../core/text.ts";
import { builtIn, type SessionContext, type Tool, ToolError } from "../../engine/tool.ts";
import { appendToFile, interruptAppend } from "./append.ts";
import { applyEdit } from "./edit-text.ts";
import { explain, fileError, MISSING, tolerating } from "./errors.ts";
import { encodeAppended, encodeRewritten, sampleOf } from "./keep-encoding.ts";
import { locate, reads, writes } from "./paths.ts";
import { interruptReplace, replaceFile } from "./replace.ts";
import { readBytes, readPart, SIZE_LIMIT, textOf } from "./text.ts";

const DIFF_TIMEOUT_MS = 250;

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

function readForEdit(target: string, name: string): Buffer {
  const bytes = readBytes(target, name);
  if (!bytes) throw fileError("EFBIG", name, `it is larger than ${SIZE_LIMIT}. Change it with a command`);
  return bytes;
}

async function previewChange(path: string, session: SessionContext, change: (old?: Buffer) => Buffer): Promise<string> {
  try {
    const old = tolerating(MISSING, () => readForEdit(locate(path, session), path));
    const changed = change(old);
    const [before, after] = [old ? textOf(old) : "", textOf(changed)];
    const summary = `${old ? `Replace ${plural(old.length, "byte")} of` : "Create"} ${path} with ${plural(changed.length, "byte")}`;
    if (before === undefined || after === undefined) return `${summary} (binary)`;
    const { createTwoFilesPatch, FILE_HEADERS_ONLY } = await import("diff");
    const options = { context: 3, timeout: DIFF_TIMEOUT_MS, headerOptions: FILE_HEADERS_ONLY };
    const patch = createTwoFilesPatch(old ? path : "/dev/null", path, before, after, undefined, undefined, options);
    return patch ?? `${summary}, too many changes to compare:\n${after}`;
  } catch (error) {
    return `No diff: ${messageOf(explain(error, path))}`;
  }
}

export const writeFileTool: Tool = builtIn({
  name: "write_file",
  description: "Write or append to a file, making its folders. overwrite: false refuses an existing file.",
  input: writeInput,
  output: z.strictObject({ bytes: z.number() }),
  effects: ["write"],
  recovery: "reconcile",
  inspect: ({ path }, session) => ({ subjects: [writes(locate(path, session))] }),
  summarize: ({ path }) => path,
  preview: (args, session) =>
    previewChange(args.path, session, (old) =>
      old && args.append ? Buffer.concat([old, contentOf(args, old)]) : contentOf(args, old),
    ),
  run(args, call) {
    const { path, mode } = args;
    const exclusive = args.overwrite === false;
    if (args.append) return appendToFile(call, { path, mode, exclusive, content: (file) => contentFor(args, file) });
    return replaceFile(
      call,
      path,
      async (file) => {
        if (file.exists && exclusive) throw fileError("EEXIST", path);
        const content = contentFor(args, file);
        await writeFile(file.staged, content, { flag: "r+" });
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
  preview: (edit, session) =>
    previewChange(edit.path, session, (old) => {
      if (!old) throw fileError("ENOENT", edit.path);
      return applyEdit(old, edit).bytes;
    }),
  run: (edit, call) =>
    replaceFile(call, edit.path, async ({ staged, target }) => {
      const { bytes, replacements } = applyEdit(readForEdit(target, edit.path), edit);
      await writeFile(staged, bytes, { flag: "r+" });
      return { replacements };
    }),
  interrupt: ({ path }, call) => interruptReplace(call, path),
});
