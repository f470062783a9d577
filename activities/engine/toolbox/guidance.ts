// Where a project and its user keep what they tell their agents: instruction files, skills and commands.
import { existsSync, readdirSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { UsageError } from "../../../core/errors.ts";
import { realPath } from "../../../core/host/files/real-path.ts";
import { readUserText } from "../../../core/host/files/text-file.ts";
import { isInside } from "../../../core/policy/globs.ts";
import { seesWorkspace } from "../../../core/policy/host-access.ts";
import { pathDenial } from "../../../core/policy/index.ts";
import { isSensitive } from "../../../core/policy/secrets.ts";
import { policyContextOf } from "../policy-context.ts";
import type { SessionContext } from "../tool.ts";

export interface Place {
  folder: string;
  /** For a project's place: the folder that its links must stay in. The user's own may lead anywhere. */
  root?: string;
}

/** Where agents look, within a project's folder or the user's home. Earlier ones win. */
export const AGENT_FOLDERS: readonly string[] = [".perdure", ".agents", ".claude"];

/** A session that acts for one of a service's users gets nothing of the person who runs the service. */
function isPersonal({ settings, user }: SessionContext): boolean {
  return settings.personal_instructions ?? user === undefined;
}

/** From the repository's root down to the workspace. */
export function projectPlaces(session: SessionContext): Place[] {
  if (!isPersonal(session) && !seesWorkspace(session)) return [];
  const { workspace } = session;
  const ownerOf = (path: string): number | undefined => statSync(path, { throwIfNoEntry: false })?.uid;
  const folders = [workspace];
  for (let root = workspace; session.user === undefined || isPersonal(session); root = dirname(root)) {
    // As for Git, a repository that someone else has put above the workspace does not count.
    if (existsSync(join(root, ".git")) && ownerOf(join(root, ".git")) === ownerOf(workspace))
      return folders.map((folder) => ({ folder, root }));
    if (dirname(root) === root) break;
    folders.unshift(dirname(root));
  }
  return [{ folder: workspace, root: workspace }];
}

export function personalPlaces(session: SessionContext): Place[] {
  if (!isPersonal(session)) return [];
  const { home, userHome } = policyContextOf(session);
  return AGENT_FOLDERS.map((name) => ({ folder: name === ".perdure" ? home : join(userHome, name) }));
}

/** Sorted. A folder that is missing, or that may not be read, has none. */
export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}

/** In any letter case, so that a project means the same on Linux as on macOS. */
export function findFile(folder: string, name: string): string | undefined {
  const fitting = namesIn(folder).filter((each) => each.toLowerCase() === name.toLowerCase());
  return fitting.map((each) => join(folder, each)).find((path) => existsSync(path));
}

/** Why the model may not be shown what is at `path`. A link in a cloned repository must not send a secret to the provider. */
export function guidanceDenial(path: string, { root }: Place, session: SessionContext): string | undefined {
  const [real, policy] = [realPath(path), policyContextOf(session)];
  const readable = root === undefined ? [dirname(real)] : isInside(real, policy.home) ? [] : [root];
  const denial = pathDenial(real, "read", { ...policy, readable });
  return denial ?? (isSensitive(real) ? `${real} may hold secrets.` : undefined);
}

export function readGuidance(path: string, what: string, place: Place, session: SessionContext): string {
  const denial = guidanceDenial(path, place, session);
  if (denial) throw new UsageError(denial);
  // Reading a pipe would never end.
  if (!statSync(path).isFile()) throw new UsageError(`The ${what} ${path} is not a regular file. Replace it.`);
  return readUserText(path, what);
}
