import type { PolicyContext } from "./context.ts";
import { fixedStart, fold, isInside, matchesGlob, namesOf, reachesInto } from "./globs.ts";
import { rulesFor } from "./rule.ts";
import { isSecret, isSensitive, SECRETS_OF_USER } from "./secrets.ts";

type Access = "read" | "write";

/** A path that is relative, or has an empty name, `.` or `..` in it. */
const UNTIDY = /^(?!\/)|\/\.{0,2}(\/|$)/;

/** Why file tools may not touch a path (absolute, with links resolved), or undefined if they may. */
export function pathDenial(path: string, access: Access, context: PolicyContext): string | undefined {
  const clean = UNTIDY.test(path) ? `/${namesOf(path).join("/")}` : path;
  const problem = problemWith(clean, access, context);
  return problem && `${shownPath(clean, context)} ${problem}.`;
}

/** Tools that show a file's name and size, but nothing of what it holds. */
const LISTING_TOOLS = new Set(["stat", "glob", "list_directory"]);

/**
 * The pattern that `tool` still needs in a rule before it may read a sensitive file, if the path is one. A rule for a
 * whole folder is not enough, since whoever wrote it may not have thought of such a file.
 */
export function missingForSensitive(tool: string, path: string, context: PolicyContext): string | undefined {
  if (!isSensitive(path) || LISTING_TOOLS.has(tool)) return undefined;
  const rules = [...context.allow, ...context.always];
  const isGranted = [...rulesFor(rules, tool), ...rulesFor(rules, "read_file")].some(
    ({ pattern }) => pattern === undefined || (isSensitive(pattern) && grantsPath(pattern, path, context)),
  );
  if (isGranted) return undefined;
  return isInside(path, context.workspace) ? `./${shownPath(path, context)}` : path;
}

function shownPath(path: string, { workspace }: PolicyContext): string {
  return isInside(path, workspace) ? path.slice(workspace.length).replace(/^\//, "") || "." : path;
}

/** Whether a pattern that grants something fits the path. Letter case counts. */
export function grantsPath(pattern: string, path: string, context: PolicyContext): boolean {
  const names = namesOf(path);
  return context.globs(pattern).exact.some((glob) => matchesGlob(glob, names));
}

/** Whether a pattern that restricts fits the path, in any letter case. To move or remove a folder changes all in it. */
export function restrictsPath(pattern: string, path: string, access: Access, context: PolicyContext): boolean {
  const names = namesOf(fold(path));
  const liesAbove = (fixed: string[]): boolean => names.every((name, index) => name === fixed[index]);
  const isBelowWorkspace = path !== context.workspace;
  return context
    .globs(pattern)
    .folded.some(
      (glob) => matchesGlob(glob, names) || (access === "write" && isBelowWorkspace && liesAbove(fixedStart(glob))),
    );
}

/** Whether a pattern that restricts could fit something in the folder. */
export function restrictsPartOf(pattern: string, folder: string, context: PolicyContext): boolean {
  return context.globs(pattern).folded.some((glob) => reachesInto(glob, namesOf(fold(folder))));
}

/** The folder, other than the workspace, that is open to tools and holds the path. */
function openedFolderOf(path: string, access: Access, { scratch, readable }: PolicyContext): string | undefined {
  if (scratch !== undefined && isInside(path, scratch)) return scratch;
  return access === "read" ? readable?.find((folder) => isInside(path, folder)) : undefined;
}

function problemWith(path: string, access: Access, context: PolicyContext): string | undefined {
  const { policy, workspace } = context;
  const inWorkspace = isInside(path, workspace);
  const opened = openedFolderOf(path, access, context);
  if (!inWorkspace && !opened && !policy.allowed_paths.some((pattern) => grantsPath(pattern, path, context))) {
    return "is outside the workspace. To use it, the user can add its folder to policy.allowed_paths";
  }
  const folded = fold(path);
  const below = opened ? fold(path.slice(opened.length)) : inWorkspace ? `/${fold(shownPath(path, context))}` : folded;
  if ((!opened && isOwnData(folded, access, context)) || isProjectConfiguration(below, access)) {
    return "is or holds Perdure's own configuration or data, which tools may not touch";
  }
  if (isSecret(folded) || below.endsWith("/.git/config") || isSecretOfUser(folded, context)) {
    return "may hold secrets, which tools may not touch. Ask the user for what you need from it";
  }
  // A bare name is refused in the allowed paths as it is in the workspace.
  const anywhere = (pattern: string): string => (inWorkspace || /\/.|^[~/]/.test(pattern) ? pattern : `/**/${pattern}`);
  const denied = policy.denied_paths.find((pattern) => restrictsPath(anywhere(pattern), path, access, context));
  if (denied) return `is refused by ${JSON.stringify(denied)} in policy.denied_paths`;
  if (access === "read") return undefined;
  if (policy.read_only) return "cannot be changed, because the session is read-only";
  if (/\/\.git(\/|$)/.test(below)) return "is Git's own data, which decides what Git runs. Use a git command instead";
  if (below.endsWith("/.mcp.json")) return "names programs that Perdure runs, so only the user may change it";
  if (context.codeFiles?.some((file) => restrictsPath(file, path, access, context))) {
    return "is or holds a manifest or extension that Perdure runs, so only the user may change it";
  }
  return undefined;
}

function isOwnData(folded: string, access: Access, context: PolicyContext): boolean {
  const home = fold(context.home);
  if (!isInside(folded, home)) return access === "write" && isInside(home, folded);
  // A workspace may lie inside the home, unless it is a folder that holds sessions' keys or the user's extensions.
  const workspace = fold(context.workspace);
  if (!isInside(workspace, home) || !isInside(folded, workspace)) return true;
  return /^(\/sessions(\/[^/]+)?|\/extensions(\/.*)?)?$/s.test(workspace.slice(home.length));
}

function isProjectConfiguration(below: string, access: Access): boolean {
  if (!/\/\.perdure(\/|$)/.test(below)) return false;
  return access === "write" || !/\/\.perdure\/(skills|commands)(\/|$)/.test(below);
}

function isSecretOfUser(folded: string, { userHome }: PolicyContext): boolean {
  return SECRETS_OF_USER.some((name) => folded.endsWith(name) && folded === `${fold(userHome)}/${name}`);
}
