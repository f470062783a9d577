// A workspace's files, for a program that is not on its host.
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { UsageError } from "../../core/errors.ts";
import { isBinary } from "../../core/host/files/encoding.ts";
import { realPath } from "../../core/host/files/real-path.ts";
import { makePrivateFolder } from "../../core/host/paths.ts";
import { sha256 } from "../../core/host/sha256.ts";
import type { JsonObject } from "../../core/json.ts";
import { oneLine } from "../../core/text.ts";
import { savedFileBlock } from "../../core/transcript.ts";
import {
  type FileListing,
  type FilePiece,
  type FileRefusal,
  FileRefused,
  PIECE_BYTES,
  type WorkspaceFile,
} from "../../core/workspace-files.ts";
import { parseLayer } from "../config/layer.ts";
import { bytesOfData, kindByExtension } from "../media/attachments.ts";
import { checkAttachmentCount } from "../media/index.ts";
import type { Prompt, PromptBlock } from "../media/prompt.ts";
import type { Backend } from "./backend.ts";
import { callHost, type HostOptions } from "./host.ts";

/** About 25,000 tokens. Of a longer text the model gets only the path, and has its scripts read it. */
const MAX_SHOWN_BYTES = 100_000;

export interface Download extends WorkspaceFile {
  /** It can be read once. It fails if the file changes meanwhile. */
  content: AsyncIterable<Uint8Array>;
}

export type Upload = string | Uint8Array | AsyncIterable<Uint8Array>;

/** A server with another home must find a user's files where the first one put them. @internal */
export async function workspacesFolder({ store, home }: Backend): Promise<string> {
  const own = realPath(makePrivateFolder(join(home, "workspaces")));
  const kept = await store.folders.propose("workspaces", own);
  return existsSync(kept) ? kept : store.folders.propose("workspaces", own, kept);
}

async function ask<Result>(backend: Backend, place: HostOptions, command: string, args: JsonObject): Promise<Result> {
  const { path } = args;
  if (typeof path !== "string" || path.startsWith("/") || /\p{Cc}/u.test(path)) {
    const message = `"${oneLine(String(path))}": Give a path from the workspace, with no control characters.`;
    throw new FileRefused({ refused: "unfit", message });
  }
  // A session has settings of its own, which these can only tighten.
  const { policy = {} } = parseLayer({ policy: place.settings?.policy }, "the options");
  const reply = await callHost<Result | FileRefusal>(backend, place, command, { ...args, policy } as JsonObject);
  if (reply && typeof reply === "object" && "refused" in reply) throw new FileRefused(reply);
  return reply;
}

export function listFiles(backend: Backend, folder: string, place: HostOptions): Promise<FileListing> {
  return ask(backend, place, "listFiles", { path: folder });
}

export function removeFile(backend: Backend, path: string, place: HostOptions): Promise<WorkspaceFile> {
  return ask(backend, place, "removeFile", { path });
}

export async function download(backend: Backend, path: string, place: HostOptions): Promise<Download> {
  const pieceAt = (offset: number): Promise<FilePiece> => ask(backend, place, "readPiece", { path, offset });
  const { data, version, ...file } = await pieceAt(0);
  async function* content(): AsyncGenerator<Uint8Array> {
    for (let offset = 0; offset < file.bytes;) {
      const piece = offset === 0 ? { data, version } : await pieceAt(offset);
      const bytes = Buffer.from(piece.data, "base64");
      if (piece.version !== version || bytes.length === 0)
        throw new UsageError(`"${oneLine(path)}" changed while it was being read. Download it again.`);
      offset += bytes.length;
      yield bytes;
    }
  }
  return { ...file, content: content() };
}

export async function upload(
  backend: Backend,
  path: string,
  content: Upload,
  place: HostOptions,
): Promise<WorkspaceFile> {
  const named = { path, upload: randomUUID() };
  let offset = 0;
  const send = async (bytes: Buffer, isLast: boolean): Promise<WorkspaceFile> => {
    const piece = { ...named, offset, isLast, data: bytes.toString("base64") };
    const file = await ask<WorkspaceFile>(backend, place, "writePiece", piece);
    offset += bytes.length;
    return file;
  };
  const given = typeof content === "string" ? Buffer.from(content) : content;
  let held: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of ArrayBuffer.isView(given) ? [given] : given) {
      held.push(chunk);
      if ((size += chunk.length) <= PIECE_BYTES) continue;
      let rest = Buffer.concat(held);
      for (; rest.length > PIECE_BYTES; rest = rest.subarray(PIECE_BYTES))
        await send(rest.subarray(0, PIECE_BYTES), false);
      [held, size] = [[rest], rest.length];
    }
    return await send(Buffer.concat(held), true);
  } catch (error) {
    if (offset > 0) await ask(backend, place, "abandonUpload", named).catch(() => {});
    throw error;
  }
}

/**
 * Saves a prompt's files in the workspace, where scripts can read them, and names them there. The folder's name comes
 * from the content, so a repeated request gives the same prompt, and no upload overwrites another.
 */
export async function withFilesSaved(backend: Backend, prompt: Prompt, place: HostOptions): Promise<Prompt> {
  if (!Array.isArray(prompt)) return prompt;
  // Each file costs a command on the host, and a saved one is only text by the time the prompt is checked.
  checkAttachmentCount(prompt.filter((block) => block?.type !== "text").length);
  const notes: PromptBlock[] = [];
  const blocks: PromptBlock[] = [];
  for (const block of prompt) {
    // Checking the prompt comes later, and names what is wrong with a block.
    const isFile = block?.type === "file" && typeof block.name === "string" && typeof block.data === "string";
    if (!isFile || (kindByExtension(block.name) ?? "video") !== "video") {
      blocks.push(block);
      continue;
    }
    const bytes = bytesOfData(block.data, block.name);
    const name = oneLine(block.name.split(/[/\\]/).at(-1) ?? "", 200).replace(/^\.{0,2}$/, "file");
    const path = `uploads/${sha256(bytes).slice(0, 12)}/${name}`;
    const isShown = bytes.length <= MAX_SHOWN_BYTES && !isBinary(bytes);
    try {
      await upload(backend, path, bytes, place);
    } catch (error) {
      // A read-only session can still be shown a text.
      if (!(error instanceof FileRefused && isShown)) throw error;
      blocks.push(block);
      continue;
    }
    if (isShown) blocks.push({ ...block, name: path });
    else notes.push(savedFileBlock(path, bytes.length));
  }
  return [...notes, ...blocks];
}
