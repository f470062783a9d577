// Uploads and downloads. They run on the host that has the workspace, and reach no more than its file tools would.
import { constants, type Stats } from "node:fs";
import { lstat, mkdir, open, readdir, rename, rm, unlink } from "node:fs/promises";
import { dirname, join, relative } from "node:path";
import { z } from "zod";
import { codeOf } from "../../core/errors.ts";
import { homeOf } from "../../core/host/paths.ts";
import { claimFiles } from "../../core/host/takeover/local-files.ts";
import { isInside } from "../../core/policy/globs.ts";
import { decide, tighten } from "../../core/policy/index.ts";
import { policySettings } from "../../core/settings/policy.ts";
import { oneLine } from "../../core/text.ts";
import {
  type FileListing,
  type FilePiece,
  type FileRefusal,
  PIECE_BYTES,
  type WorkspaceFile,
} from "../../core/workspace-files.ts";
import { NeedsAnotherWorker } from "../engine/needs-another-worker.ts";
import { policyContextOf } from "../engine/policy-context.ts";
import type { HostCommand, HostScope } from "../engine/step/host-command.ts";
import type { SessionContext } from "../engine/tool.ts";
import { tryToFlush } from "../tools/files/flush.ts";
import { entryAt, locate, locateEntry, reads, SCRATCH_PREFIX, scratchName, writes } from "../tools/files/paths.ts";
import { Copy } from "../tools/hosted/copy.ts";
import { abandonHostedUpload, readHostedPiece, removeHostedFile, writeHostedPiece } from "../tools/hosted/transfer.ts";
import { hasHostedWorkspace } from "../tools/processes/session-sandbox.ts";

const MAX_LISTED = 1000;
const MAX_VISITED = 20_000;
/** They hold more files than all of a project's results together. */
const UNLISTED_FOLDERS = new Set([".git", "node_modules", ".venv", "__pycache__"]);

const NO_SUCH_FILE = ["missing", "There is no such file. List the files to find its path."] as const;
const FAULTS: Record<string, readonly [FileRefusal["refused"], string]> = {
  ENOENT: NO_SUCH_FILE,
  ENOTDIR: ["unfit", "A file stands where a folder is needed. Check the path."],
  EEXIST: ["unfit", "A file stands where a folder is needed. Check the path."],
  EISDIR: ["unfit", "It is a folder, or no regular file. Name a file."],
  ENAMETOOLONG: ["unfit", "The name is too long. Shorten it."],
  EINVAL: ["unfit", "It is no valid path. Check it."],
  ELOOP: ["unfit", "Its symbolic links form a loop. Remove one of them."],
  EACCES: ["protected", "The system does not permit this. Check its mode and its folder's."],
};

class Refused extends Error {}

const TOOLS = { read: "read_file", write: "write_file", remove: "remove" } as const;
type Use = keyof typeof TOOLS;

/** Nobody is asked here, so a read that would ask is refused. To write a file is the person's own doing. */
function denialOf(path: string, use: Use, session: SessionContext): string | undefined {
  if (!isInside(path, session.workspace)) return "It leads outside the workspace. Name a path inside it.";
  const subject = use === "read" ? reads(path) : writes(path);
  const effect = use === "read" ? "read" : "write";
  const decision = decide({ name: TOOLS[use], effects: [effect], subjects: [subject] }, policyContextOf(session));
  if (decision.verdict === "deny") return decision.reason;
  return decision.verdict === "ask" && use === "read" ? "Policy asks before this file is read." : undefined;
}

/** Where the path leads, through any links. Removing a link must not remove what it leads to. */
function reach(path: string, use: Use, session: SessionContext): string {
  const target = (use === "remove" ? locateEntry : locate)(join(session.workspace, path), session);
  const denial = denialOf(target, use, session);
  if (denial) throw new Refused(denial);
  return target;
}

function requireRegular(stats: Pick<Stats, "isFile"> | undefined): void {
  if (stats && !stats.isFile()) throw Object.assign(new Error("Not a regular file"), { code: "EISDIR" });
}

function described(file: string, { size, mtime }: Stats, { workspace }: SessionContext): WorkspaceFile {
  return { path: relative(workspace, file), bytes: size, modifiedAt: mtime.toISOString() };
}

/** Goes breadth first and follows no link, so that a cut listing still has what lies near the top. */
async function listFiles({ path }: { path: string }, session: SessionContext): Promise<FileListing> {
  const folders = [reach(path, "read", session)];
  const files: WorkspaceFile[] = [];
  let visited = 0;
  for (const folder of folders) {
    for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
      if (++visited > MAX_VISITED) break;
      const file = join(folder, entry.name);
      if (entry.name.startsWith(SCRATCH_PREFIX)) continue;
      if (entry.isDirectory() && !UNLISTED_FOLDERS.has(entry.name)) folders.push(file);
      const stats = entry.isFile() && !denialOf(file, "read", session) && (await lstat(file).catch(() => undefined));
      if (stats) files.push(described(file, stats, session));
    }
    if (visited > MAX_VISITED) break;
  }
  files.sort((a, b) => b.modifiedAt.localeCompare(a.modifiedAt) || a.path.localeCompare(b.path));
  return { files: files.slice(0, MAX_LISTED), truncated: visited > MAX_VISITED || files.length > MAX_LISTED };
}

async function readPiece(
  piece: { path: string; offset: number },
  session: SessionContext,
  copy?: Copy,
): Promise<FilePiece> {
  const target = reach(piece.path, "read", session);
  // Opening a named pipe would otherwise wait for a writer.
  const file = await open(target, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const stats = await file.stat();
    requireRegular(stats);
    if (copy) return { ...described(target, stats, session), ...(await readHostedPiece(copy, target, piece.offset)) };
    const buffer = Buffer.alloc(Math.max(0, Math.min(PIECE_BYTES, stats.size - piece.offset)));
    const { bytesRead } = await file.read(buffer, 0, buffer.length, piece.offset);
    const version = `${stats.ino}.${stats.size}.${stats.mtimeMs}`;
    return { ...described(target, stats, session), version, data: buffer.toString("base64", 0, bytesRead) };
  } finally {
    await file.close();
  }
}

const upload = z.object({ path: z.string(), upload: z.string() });
const uploadPiece = upload.extend({ offset: z.int().min(0), data: z.string(), isLast: z.boolean() });

/** Pieces gather in a hidden file, which takes the name only once it is whole. */
async function writePiece(
  piece: z.output<typeof uploadPiece>,
  session: SessionContext,
  copy?: Copy,
): Promise<WorkspaceFile | null> {
  const target = reach(piece.path, "write", session);
  requireRegular(entryAt(target));
  const staged = join(dirname(target), scratchName(piece.upload));
  const bytes = Buffer.from(piece.data, "base64");
  await mkdir(dirname(target), { recursive: true });
  if (copy) {
    await writeHostedPiece(copy, target, { ...piece, bytes });
    const [path, modifiedAt] = [relative(session.workspace, target), new Date().toISOString()];
    return piece.isLast ? { path, bytes: piece.offset + bytes.length, modifiedAt } : null;
  }
  // Only the first piece makes the file, so one whose earlier pieces are gone cannot pass for the whole.
  const file = await open(
    staged,
    constants.O_WRONLY | constants.O_NOFOLLOW | (piece.offset === 0 ? constants.O_CREAT : 0),
  );
  try {
    for (let done = 0; done < bytes.length;)
      done += (await file.write(bytes, done, bytes.length - done, piece.offset + done)).bytesWritten;
    if (!piece.isLast) return null;
    await file.sync();
  } finally {
    await file.close();
  }
  await rename(staged, target);
  await tryToFlush(dirname(target));
  return described(target, await lstat(target), session);
}

async function abandonUpload(given: z.output<typeof upload>, session: SessionContext, copy?: Copy): Promise<void> {
  if (copy) return abandonHostedUpload(copy, given.upload);
  await rm(join(dirname(reach(given.path, "write", session)), scratchName(given.upload)), { force: true });
}

async function removeFile({ path }: { path: string }, session: SessionContext, copy?: Copy): Promise<WorkspaceFile> {
  const target = reach(path, "remove", session);
  const stats = await lstat(target);
  requireRegular(stats);
  await (copy ? removeHostedFile(copy, target) : unlink(target));
  return described(target, stats, session);
}

/** Before an upload, as before a tool's write. Otherwise two at once could land on two workers' disks. */
async function tieToThisDisk({ services: { store, env }, session }: HostScope): Promise<void> {
  await mkdir(session.workspace, { recursive: true });
  const missing = await claimFiles({ store, home: homeOf(env), session }, { workspace: true, home: false });
  if (missing) throw NeedsAnotherWorker.forFiles(missing);
}

const restrictions = z.object(policySettings);

/** For a hosted workspace, `run` looks at a copy of the named entry and of `depth` levels below it. */
function command<Args extends { path: string }>(
  schema: z.ZodType<Args>,
  run: (args: Args, session: SessionContext, copy?: Copy) => Promise<unknown>,
  { depth = 0, first }: { depth?: number; first?(host: HostScope): Promise<void> } = {},
): HostCommand {
  return async (given, host): Promise<unknown> => {
    const args = schema.parse(given);
    const { settings, ...session } = await host.context();
    const policy = tighten(settings.policy, restrictions.parse(given).policy);
    const tightened = { ...session, settings: { ...settings, policy } };
    let copy: Copy | undefined;
    try {
      await first?.(host);
      if (hasHostedWorkspace(tightened)) copy = await Copy.of(tightened);
      await copy?.fetch([{ path: join(session.workspace, args.path), depth, closed: [...UNLISTED_FOLDERS] }]);
      return await run(args, copy?.sessionOf(tightened) ?? tightened, copy);
    } catch (error) {
      const fault = error instanceof Refused ? (["protected", error.message] as const) : FAULTS[String(codeOf(error))];
      if (!fault) throw error;
      return { refused: fault[0], message: `"${oneLine(args.path)}": ${fault[1]}` } satisfies FileRefusal;
    } finally {
      copy?.clear();
    }
  };
}

const named = z.object({ path: z.string() });

export const fileCommands: Record<string, HostCommand> = {
  listFiles: command(named, listFiles, { depth: Infinity }),
  readPiece: command(named.extend({ offset: z.int().min(0) }), readPiece),
  writePiece: command(uploadPiece, writePiece, { first: tieToThisDisk }),
  abandonUpload: command(upload, abandonUpload),
  removeFile: command(named, removeFile),
};
