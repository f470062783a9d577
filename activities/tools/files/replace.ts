// Replaces a file's content by renaming a staged file over it. The staged file is the token of `once`.
//
// All writers of one file stage in one folder, and each revokes the others' files before it checks that the target is
// unchanged. So no rename can land between another writer's check and rename, in this process or any other.
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { codeOf } from "../../../core/errors.ts";
import type { Json } from "../../../core/json.ts";
import { explain, fileError, MISSING, requireFileName, succeeds, tolerating } from "./errors.ts";
import { flush, flushFolder } from "./flush.ts";
import { type Attempt, type Fence, interruptOnce, once, type Plan, uniqueName } from "./once.ts";
import { digest, entryAt, locate, scratchName } from "./paths.ts";
import { Turns } from "./pool.ts";
import { requireRegular } from "./text.ts";

type Token = { staged: string; target: string; version: string | null };

/** Fills the empty file `staged`, and returns the call's result. */
type Fill = (file: { staged: string; target: string; exists: boolean }) => Json | Promise<Json>;

const REVOKED = ".revoked";
const writers = new Turns();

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

function revoke(staged: string): void {
  tolerating(MISSING, () => fs.renameSync(staged, staged + REVOKED));
}

function removeIfEmpty(folder: string): void {
  tolerating([...MISSING, "ENOTEMPTY", "EEXIST", "EACCES", "EROFS"], () => fs.rmdirSync(folder));
}

function fenceOf(call: Attempt, target: string): Fence<Token> {
  return {
    revoke(token) {
      revoke(token.staged);
      if (entryAt(token.staged + REVOKED)) return false;
      // An untouched target means that something else, such as `git clean`, took the staged file.
      return token.version === null || versionOf(token.target) !== token.version;
    },
    sweep() {
      const stage = stageOf(target);
      const own = namesIn(stage).filter((name) => name.startsWith(digest(call.callId)));
      for (const name of own) fs.rmSync(join(stage, name), { force: true });
      removeIfEmpty(stage);
    },
  };
}

/** Creates the staged file and the folders above it. Returns the topmost folder that was new. */
function createStaged(staged: string, name: string): string | undefined {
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
      fs.writeFileSync(staged, "", { flag: "wx" });
      return top;
    } catch (error) {
      // Another writer may remove the stage while it is empty.
      if (codeOf(error) !== "ENOENT" || tries === 10) throw error;
    }
  }
}

function commit({ staged, target, version }: Token): boolean {
  const stage = dirname(staged);
  for (const name of namesIn(stage)) {
    if (name !== basename(staged) && /^[0-9a-f]+$/.test(name)) revoke(join(stage, name));
  }
  if (versionOf(target) !== version) return false;
  return succeeds(MISSING, () => fs.renameSync(staged, target));
}

async function plan(call: Attempt, target: string, name: string, fill: Fill): Promise<Plan<Token>> {
  const version = versionOf(target);
  const old = fs.statSync(target, { throwIfNoEntry: false });
  if (old) {
    requireRegular(old, name);
    fs.accessSync(target, fs.constants.W_OK);
  }
  const staged = join(stageOf(target), digest(call.callId) + uniqueName());
  const top = createStaged(staged, name) ?? dirname(staged);
  const discard = (): void => {
    for (const path of [staged, staged + REVOKED]) tolerating(MISSING, () => fs.unlinkSync(path));
    for (let folder = dirname(staged); folder.length >= top.length; folder = dirname(folder)) removeIfEmpty(folder);
  };
  const token = { staged, target, version };
  const overtaken = (): boolean => entryAt(staged + REVOKED) !== undefined;
  try {
    if (old) {
      tolerating(["EPERM", "EINVAL"], () => fs.chownSync(staged, old.uid, old.gid));
      fs.chmodSync(staged, old.mode);
    }
    const value = await fill({ staged, target, exists: old !== undefined });
    // `fill` may have made the file anew after a rival revoked it, and a token cannot be both live and revoked.
    if (overtaken()) throw new Error("Overtaken by another writer");
    await flush(staged);
    return {
      token,
      value,
      discard,
      async commit() {
        if (!commit(token)) return false;
        await flushFolder(dirname(target));
        return true;
      },
    };
  } catch (error) {
    const again = overtaken();
    discard();
    if (again) return plan(call, target, name, fill);
    throw error;
  }
}

export async function replaceFile(call: Attempt, path: string, fill: Fill): Promise<Json> {
  requireFileName(path);
  const target = locate(path, call);
  const prepare = (): Promise<Plan<Token>> =>
    plan(call, target, path, fill).catch((error: unknown) => Promise.reject(explain(error, path)));
  return writers.take(target, call.signal, () => once(call, fenceOf(call, target), prepare));
}

export function interruptReplace(call: Attempt, path: string): Promise<{ value: Json } | undefined> {
  return interruptOnce(call, fenceOf(call, locate(path, call)));
}
