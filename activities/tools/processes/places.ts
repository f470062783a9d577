import { existsSync, lstatSync, mkdirSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { SharedWork } from "../../../core/by-key.ts";
import { isFolder } from "../../../core/host/files/look.ts";
import { policyContextOf } from "../../engine/policy-context.ts";
import { realPath } from "../../../core/host/files/real-path.ts";
import { fixedStart, isInside } from "../../../core/policy/globs.ts";
import { missingForSensitive, pathDenial, type PolicyContext } from "../../../core/policy/index.ts";
import { restrictsPath } from "../../../core/policy/paths.ts";
import {
  isSecret,
  isSensitive,
  READ_ONLY_PLACES,
  SECRET_PLACES,
  SECRETS_OF_USER,
} from "../../../core/policy/secrets.ts";
import type { Access, Place } from "../../../core/host/sandboxes/contract.ts";
import { type SessionContext, ToolError } from "../../engine/tool.ts";

/** Installed packages hold test keys and certificate bundles, not the user's secrets, and most of a workspace's files. */
const UNSEARCHED = new Set([".git", "node_modules", "site-packages"]);
const MAX_ENTRIES = 1_000_000;
const MAX_PLACES = 1500;

/** What a sandboxed command may change, may only read, and must not see. Paths have their links resolved. */
export async function placesOf(session: SessionContext): Promise<Place[]> {
  const context = policyContextOf(session);
  const { workspace } = context;
  if (pathDenial(workspace, "read", context)) {
    throw new ToolError(`The sandbox must hide ${workspace}, so no command can run there. Use another workspace.`);
  }
  const outside = [...secretsOutside(context), ...(session.user === undefined ? [] : folderOfUsers(workspace))];
  const found = [...outside, ...(await secretsInWorkspace(context))].map(realPath);
  // A link with a secret's name may lead to the workspace itself.
  const hidden = [...new Set(found)].filter((path) => path !== workspace && existsSync(path));
  const isOpen = (path: string): boolean =>
    isInside(path, workspace) && !hidden.some((other) => isInside(other, workspace) && isInside(path, other));
  const readOnly = protectedPlaces(context).filter((path) => existsSync(path) && isOpen(path));

  const access = new Map<string, Access>();
  for (const path of [...hidden.filter((secret) => !isSecret(basename(secret)) && !isSensitive(secret)), ...readOnly]) {
    for (let above = dirname(path); above !== workspace && isOpen(above); above = dirname(above)) {
      if (!readOnly.some((other) => isInside(above, other))) access.set(above, "pinned");
    }
  }
  access.set(workspace, "writable");
  for (const path of readOnly) access.set(path, "read-only");
  for (const path of hidden) access.set(path, "hidden");
  // A link in its place would open whatever it leads to.
  if (lstatSync(session.scratch, { throwIfNoEntry: false })?.isDirectory()) access.set(session.scratch, "writable");
  for (const path of session.readable ?? []) if (!isOpen(path) && existsSync(path)) access.set(path, "read-only");
  if (access.size > MAX_PLACES) throw tooLarge(workspace, `${MAX_PLACES} secret or denied files`);

  const places = Array.from(access, ([path, kind]) => ({ path, access: kind, isFolder: isFolder(path) }));
  return places.sort((a, b) => a.path.length - b.path.length);
}

function secretsOutside(context: PolicyContext): string[] {
  const denied = context.policy.denied_paths
    .flatMap((pattern) => context.globs(pattern).exact)
    .filter((glob) => glob.slice(fixedStart(glob).length).every((name) => name === "**" || name === "*"))
    .map((glob) => `/${fixedStart(glob).join("/")}`);
  const ofUser = [...SECRET_PLACES, ...SECRETS_OF_USER].map((name) => join(context.userHome, name));
  return [context.home, ...ofUser, ...denied];
}

/** The workspaces of other users lie beside a user's own. No command could run without the system's folders. */
function folderOfUsers(workspace: string): string[] {
  return [dirname(workspace)].filter((folder) => !["/", "/tmp", "/usr"].includes(folder));
}

/** Files that make code run later outside the sandbox, such as Git's hooks. */
function protectedPlaces({ workspace, codeFiles = [] }: PolicyContext): string[] {
  const git = join(workspace, ".git");
  // Only what exists can be made read-only.
  for (const folder of [join(workspace, ".perdure"), join(git, "hooks")]) {
    if (isFolder(dirname(folder)) && !lstatSync(folder, { throwIfNoEntry: false }))
      mkdirSync(folder, { recursive: true });
  }
  const places = READ_ONLY_PLACES.map((name) => join(workspace, name));
  return [...places, ...codeFiles, ...(isFolder(git) ? [] : [git])].map(realPath);
}

const searches = new SharedWork<string[]>();

/** Commands that start together share one search. */
function secretsInWorkspace(context: PolicyContext): Promise<string[]> {
  const key = JSON.stringify([context.workspace, context.userHome, context.policy, context.rules]);
  return searches.run(key, () => searchForSecrets(context));
}

async function searchForSecrets(context: PolicyContext): Promise<string[]> {
  const { workspace, userHome, home, policy } = context;
  const isDenied = (path: string): boolean =>
    isSecret(path) ||
    missingForSensitive("read_file", path, context) !== undefined ||
    policy.denied_paths.some((pattern) => restrictsPath(pattern, path, "read", context));
  const secrets: string[] = [];
  let seen = 0;
  const search = async (folder: string, deep: boolean): Promise<void> => {
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    if ((seen += entries.length) > MAX_ENTRIES) throw tooLarge(workspace, `${MAX_ENTRIES} files`);
    const below: string[] = [];
    for (const entry of entries) {
      const path = join(folder, entry.name);
      if (isDenied(path)) secrets.push(path);
      else if (deep && entry.isDirectory() && !UNSEARCHED.has(entry.name) && path !== home) below.push(path);
    }
    await Promise.all(below.map((path) => search(path, true)));
  };
  await Promise.all([search(workspace, true), search(userHome, false)]);
  return secrets;
}

function tooLarge(workspace: string, limit: string): ToolError {
  return new ToolError(`The sandbox cannot guard ${workspace}: it holds over ${limit}. Use a smaller workspace.`);
}
