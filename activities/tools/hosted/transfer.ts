// Uploads, downloads and removals by a person, in a hosted workspace. `target` is the file's place in the copy.
import { statSync } from "node:fs";
import { dirname, join } from "node:path";
import { applyChange, readPartInGuest, stagedPiece } from "../../../core/host/sandboxes/guest/files.ts";
import { type FilePiece, PIECE_BYTES } from "../../../core/workspace-files.ts";
import { uniqueName } from "../files/once.ts";
import { digest, scratchName } from "../files/paths.ts";
import { requireDone } from "./change.ts";
import type { Copy } from "./copy.ts";

export async function readHostedPiece(
  copy: Copy,
  target: string,
  offset: number,
): Promise<Pick<FilePiece, "version" | "data">> {
  const path = copy.inGuest(target);
  const bytes = await readPartInGuest(copy.guest, path, offset, PIECE_BYTES);
  return { version: copy.entries.get(path)?.version ?? "", data: bytes.toString("base64") };
}

export async function writeHostedPiece(
  copy: Copy,
  target: string,
  { upload, offset, bytes, isLast }: { upload: string; offset: number; bytes: Buffer; isLast: boolean },
): Promise<void> {
  const [key, path] = [digest(upload), copy.inGuest(target)];
  await copy.guest.upload([{ path: stagedPiece(key, offset), bytes }]);
  if (!isLast) return;
  const [temporary, mode] = [
    join(dirname(path), scratchName(upload)),
    statSync(target, { throwIfNoEntry: false })?.mode ?? 0o644,
  ];
  requireDone(
    await applyChange(copy.guest, key, { kind: "write", path, temporary, mode, bytes: offset + bytes.length }),
    path,
  );
}

export async function abandonHostedUpload({ guest }: Copy, upload: string): Promise<void> {
  await applyChange(guest, digest(upload), { kind: "revoke" });
}

export async function removeHostedFile(copy: Copy, target: string): Promise<void> {
  const path = copy.inGuest(target);
  requireDone(await applyChange(copy.guest, uniqueName(), { kind: "remove", path, recursive: false }), path);
}
