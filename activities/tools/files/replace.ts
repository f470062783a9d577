// Replaces a file's content by renaming a staged file over it. The staged file is the token of `once`.
//
// All writers of one file stage in one folder, and each revokes the others' files before it checks that the target is
// unchanged. So no rename can land between another writer's check and rename, in this process or any other.
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { codeOf } from "../../../core/errors.ts";
import { tolerating } from "../../../core/host/files/unless-missing.ts";
import type { Json } from "../../../core/json.ts";
import { explain, fileError, MISSING, requireFileName, succeeds } from "./errors.ts";
import { flush, tryToFlush } from "./flush.ts";
import { type Attempt, type Fence, interruptOnce, once, type Plan, uniqueName } from "./once.ts";
import { digest, entryAt, locate, scratchName } from "./paths.ts";
import { KeyedQueue } from "./pool.ts";
import { requireRegular } from "./text.ts";

export type Token = { staged: string; target: string; version: string | null };

/** Fills the empty file `staged`, and returns the call's result. */
type Fill = (file: { staged: string; target: string; exists: boolean }) => Json | Promise<Json>;

export const REVOKED = ".revoked";
export const writers: KeyedQueue = new KeyedQueue();

function stageOf(target: string): string {
  return join(dirname(target), scratchName(basename(target)));
}

function versionOf(path: string): string | null {
  const entry = entryAt(path);
  return entry ? `${entry.ino}.${entry.size}.${entry.ctimeNs}` : null;
}

function namesIn(stage: string): string[] {
  return tolerating([...MISSING, "EACCES"], () => fs.readdirSync(stage)) ?? [];
}

export function revoke(staged: string): void {
  tolerating(MISSING, () => fs.renameSync(staged, staged + REVOKED));
}

function removeIfEmpty(folder: string): void {
  tolerating([...MISSING, "ENOTEMPTY", "EEXIST", "EACCES", "EROFS"], () => fs.rmdirSync(folder));
}

export function revokeToken({ staged, target, version }: Token): boolean | undefined {
  revoke(staged);
  if (entryAt(staged + REVOKED)) return false;
  if (versionOf(target) !== version) return true;
  // Something else, such as `git clean`, took the staged file. Or a new file was written, and deleted since.
  return version === null ? undefined : false;
}

function fenceOf(call: Attempt, target: string): Fence<Token> {
  return {
    revoke: revokeToken,
    sweep() {
      const stage = stageOf(target);
      const own = namesIn(stage).filter((name) => name.startsWith(digest(call.callId)));
      for (const name of own) fs.rmSync(join(stage, name), { force: true });
      removeIfEmpty(stage);
    },
  };
}

/** Creates the staged file and the folders above it. Returns the topmost folder that was new. */
function createStaged(staged: string, name: string, mode: number | undefined): string | undefined {
  let top: string | undefined;
  for (let tries = 1; ; tries++) {
    try {
      const made = fs.mkdirSync(dirname(staged), { recursive: true });
      top ??= made;
      if (entryAt(dirname(staged))?.isSymbolicLink()) {
        throw fileError(
          "EEXIST",
          name,
          `a link has taken the name ${basename(dirname(staged))} beside it. Remove that`,
        );
      }
      fs.writeFileSync(staged, "", { flag: "wx", mode: mode });
      return top;
    } catch (error) {
      // Another writer may remove the stage while it is empty.
      if (codeOf(error) !== "ENOENT" || tries === 10) throw error;
    }
  }
}

/** Makes every writer that has staged content for `target`, but for the one that staged `own`, start again. */
export function revokeStaged(target: string, own = ""): void {
  const stage = stageOf(target);
  for (const name of namesIn(stage)) if (name !== basename(own) && /^[0-9a-f]+$/.test(name)) revoke(join(stage, name));
}

function commit({ staged, target, version }: Token): boolean {
  revokeStaged(target, staged);
  if (versionOf(target) !== version) return false;
  return succeeds(MISSING, () => fs.renameSync(staged, target));
}

async function plan(call: Attempt, target: string, name: string, fill: Fill, mode?: number): Promise<Plan<Token>> {
  const version = versionOf(target);
  const old = fs.statSync(target, { throwIfNoEntry: false });
  if (old) {
    requireRegular(old, name);
    fs.accessSync(target, fs.constants.W_OK);
  }
  const staged = join(stageOf(target), digest(call.callId) + uniqueName());
  const top = createStaged(staged, name, mode) ?? dirname(staged);
  const discard = (): void => {
    for (const path of [staged, staged + REVOKED]) tolerating(MISSING, () => fs.unlinkSync(path));
    for (let folder = dirname(staged); folder.length >= top.length; folder = dirname(folder)) removeIfEmpty(folder);
  };
  const token = { staged, target, version };
  const overtaken = (): boolean => entryAt(staged + REVOKED) !== undefined;
  try {
    const finalMode = (old ?? fs.statSync(staged)).mode;
    if (old) tolerating(["EPERM", "EINVAL"], () => fs.chownSync(staged, old.uid, old.gid));
    fs.chmodSync(staged, finalMode | 0o600);
    const value = await fill({ staged, target, exists: old !== undefined });
    // If another writer revoked the file while `fill` ran, `fill` may have created it again. Start over with a new one.
    if (overtaken()) throw new Error("Overtaken by another writer");
    await flush(staged);
    fs.chmodSync(staged, finalMode);
    return {
      token,
      value,
      discard,
      async commit() {
        if (!commit(token)) return false;
        await tryToFlush(dirname(target));
        return true;
      },
    };
  } catch (error) {
    const again = overtaken();
    discard();
    if (again) return plan(call, target, name, fill, mode);
    throw error;
  }
}

/** A file that exists keeps its mode. A new one gets `mode`, less the umask. */
export async function replaceFile(call: Attempt, path: string, fill: Fill, mode?: number): Promise<Json> {
  requireFileName(path);
  const target = locate(path, call);
  const prepare = (): Promise<Plan<Token>> =>
    plan(call, target, path, fill, mode).catch((error: unknown) => Promise.reject(explain(error, path)));
  return writers.take(target, call.signal, () => once(call, fenceOf(call, target), prepare));
}

export function interruptReplace(call: Attempt, path: string): Promise<{ value: Json } | undefined> {
  return interruptOnce(call, fenceOf(call, locate(path, call)));
}
