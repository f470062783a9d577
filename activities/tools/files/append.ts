// Appends in place, so that a program that holds the file open loses nothing and the file is never copied.
//
// No system call both writes and uses up a token, so this token, a file in the session's folder, has three states:
// ready, writing and gone. A retry that finds it in the middle one cannot tell what happened, and says so.
import * as fs from "node:fs";
import { uptime } from "node:os";
import { dirname, join } from "node:path";
import { messageOf } from "../../../core/errors.ts";
import { tolerating, unlessMissing } from "../../../core/host/files/unless-missing.ts";
import { makePrivateFolder } from "../../../core/host/paths.ts";
import type { Json } from "../../../core/json.ts";
import { explaining, fileError, MISSING, requireFileName, succeeds } from "./errors.ts";
import { flush, tryToFlush } from "./flush.ts";
import { type Attempt, type Fence, interruptOnce, once, type Plan, uniqueName } from "./once.ts";
import { digest, entryAt, locate } from "./paths.ts";
import { REVOKED, revoke, revokeStaged, revokeToken, type Token as StagedToken, writers } from "./replace.ts";
import { requireRegular } from "./text.ts";
import { OutcomeUnknown } from "../../engine/tool.ts";

type Token = { marker: string; bootedAt: number };

interface Append {
  path: string;
  /** Refuse a file that exists. */
  exclusive: boolean;
  /** For a new file. */
  mode: number | undefined;
  content(file: { target: string; exists: boolean }): Buffer;
}

const WRITING = ".writing";
const { O_APPEND, O_CREAT, O_EXCL, O_NONBLOCK, O_WRONLY } = fs.constants;

const markersOf = (call: Attempt): string => join(call.folder, "appends");
/** In seconds. It differs a little from one reading to the next. */
const bootTime = (): number => Date.now() / 1000 - uptime();

function fenceOf(call: Attempt): Fence<Token | StagedToken> {
  return {
    revoke(token) {
      // In a store of format 1, an append that was under way had staged a copy.
      if ("staged" in token) return revokeToken(token);
      const { marker, bootedAt } = token;
      revoke(marker);
      // Markers are not flushed, so after a power cut they may lag behind the file.
      const sameBoot = Math.abs(bootTime() - bootedAt) < 5;
      return !sameBoot || entryAt(marker + WRITING) ? undefined : !entryAt(marker + REVOKED);
    },
    sweep() {
      for (const name of tolerating(MISSING, () => fs.readdirSync(markersOf(call))) ?? []) {
        if (name.startsWith(digest(call.callId))) fs.rmSync(join(markersOf(call), name), { force: true });
      }
    },
  };
}

/** Adds all of `bytes` or, if it throws anything but OutcomeUnknown, none. */
function write(target: string, bytes: Buffer, { path, exclusive, mode }: Append): void {
  const file = fs.openSync(target, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | (exclusive ? O_EXCL : 0), mode);
  try {
    const { size, ino } = fs.fstatSync(file, { bigint: true });
    const written = fs.writeSync(file, bytes);
    if (written < bytes.length) {
      if (fs.fstatSync(file).size !== Number(size) + written)
        throw new OutcomeUnknown(`The disk filled up, and ${path} got only ${written} of the bytes. Check the file.`);
      fs.ftruncateSync(file, Number(size));
      throw fileError("ENOSPC", path);
    }
    // An edit that read the file before this write must start again, or it would undo the append.
    revokeStaged(target);
    if (entryAt(target)?.ino !== ino) throw new OutcomeUnknown(`${path} was replaced during the append. Check it.`);
  } finally {
    fs.closeSync(file);
  }
}

function plan(call: Attempt, target: string, append: Append): Plan<Token> {
  // Not `throwIfNoEntry`: from Node 22 on, that also hides a file that stands where a folder should.
  const old = unlessMissing(() => fs.statSync(target));
  if (old) requireRegular(old, append.path);
  const bytes = append.content({ target, exists: old !== undefined });
  if (!old) fs.mkdirSync(dirname(target), { recursive: true });
  const marker = join(makePrivateFolder(markersOf(call)), digest(call.callId) + uniqueName());
  fs.writeFileSync(marker, "");
  return {
    token: { marker, bootedAt: bootTime() },
    value: { bytes: bytes.length },
    discard: () => fs.rmSync(marker, { force: true }),
    async commit() {
      if (!succeeds(MISSING, () => fs.renameSync(marker, marker + WRITING))) return false;
      explaining(append.path, () => write(target, bytes, append));
      try {
        fs.rmSync(marker + WRITING, { force: true });
        await flush(target);
      } catch (error) {
        // A log may be rotated or removed at any time.
        if (entryAt(target))
          throw new OutcomeUnknown(`The append may not be on disk (${messageOf(error)}). Check the file.`);
      }
      if (!old) await tryToFlush(dirname(target));
      return true;
    },
  };
}

export async function appendToFile(call: Attempt, append: Append): Promise<Json> {
  requireFileName(append.path);
  const target = locate(append.path, call);
  const prepare = (): Plan<Token> => explaining(append.path, () => plan(call, target, append));
  return writers.take(target, call.signal, () => once(call, fenceOf(call), prepare));
}

export function interruptAppend(call: Attempt): Promise<{ value: Json } | undefined> {
  return interruptOnce(call, fenceOf(call));
}
