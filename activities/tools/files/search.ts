import { relative } from "node:path";
import { z } from "zod";
import type { Json } from "../../../core/json.ts";
import { isInside } from "../../../core/policy/globs.ts";
import { builtIn, type CallContext, type SessionContext, type Tool, ToolError } from "../../engine/tool.ts";
import { explaining, fileError } from "./errors.ts";
import { depthOf, isPlainName, WILD } from "./glob-depth.ts";
import { kindAt } from "./overlay.ts";
import { absolute, isFolderAt, locate, reads } from "./paths.ts";
import type { Match, Search } from "./search-thread.ts";
import { runSearch } from "./searcher.ts";

const pattern = z.string().min(1).max(10_000);

/** Splits a glob into the folder that it starts with and the rest. */
function splitGlob(glob: string, path: string, session: SessionContext): { folder: string; rest: string } {
  const names = glob.replace(/\/$/, "/**").split("/");
  const fixed = names.findIndex((name, index) => WILD.test(name) || index === names.length - 1);
  const start = names
    .slice(0, fixed)
    .map((name) => `${name}/`)
    .join("");
  const folder = absolute(start, { workspace: absolute(path, session), scratch: session.scratch });
  return { folder, rest: names.slice(fixed).join("/") };
}

/** The files of a hosted workspace are fetched only once it is known which of them a search will look at. */
export type SearchingCall = CallContext & { beforeSearch?(search: Search): Promise<void> };

async function search(
  folder: string,
  wanted: Pick<Search, "glob" | "grep" | "folders">,
  gitignore: boolean,
  call: SearchingCall,
): Promise<Json> {
  const { workspace, home, scratch, readable, settings, rules, env, overlay } = call;
  const session = { workspace, home, scratch, readable, settings, rules, env: { HOME: env.HOME } };
  const root = locate(folder, call);
  const shown = isInside(folder, workspace) ? relative(workspace, folder) : folder;
  const run = async (hide: Search["hide"]): Promise<Json> => {
    const job = { ...wanted, session, root, shown, hide, overlay };
    await call.beforeSearch?.(job);
    return runSearch(job, call.signal);
  };
  if (!gitignore) return run("nothing");
  if (isPlainName(wanted.glob)) return run(depthOf(wanted.glob) === Infinity ? "folders" : "nothing");
  const found = await run("all");
  // If nothing else in a named folder matches, the caller must mean its ignored files, as in a folder of logs.
  return isEmpty(found) && root !== workspace && isFolderAt(root) ? run("folders") : found;
}

const isEmpty = (found: Json): boolean => (found as Json[]).length === 0;

/** An empty result must not pass for proof that there is nothing. */
function ignoredNote(found: Json, { gitignore = true }: { gitignore?: boolean | undefined }): string | undefined {
  return gitignore && isEmpty(found)
    ? "A search found nothing. To include ignored files, pass gitignore: false."
    : undefined;
}

export const glob: Tool = builtIn({
  name: "glob",
  description: "Files matching a glob such as src/**/*.{ts,tsx}: sorted, relative to the workspace. Obeys .gitignore.",
  brief: { note: "obeys .gitignore", omit: ["path", "gitignore", "folders"] },
  input: z.strictObject({
    pattern,
    path: z.string().optional(),
    gitignore: z.boolean().optional(),
    folders: z.boolean().optional(),
  }),
  output: z.array(z.string()),
  effects: ["read"],
  recovery: "repeat",
  inline: true,
  inspect({ pattern, path = "." }, session) {
    const { folder, rest } = splitGlob(pattern, path, session);
    return { subjects: [reads(locate(folder, session), depthOf(rest) > 1)] };
  },
  summarize: ({ pattern, path }) => (path ? `${pattern} in ${path}` : pattern),
  display: (paths, args) => (paths as string[]).join("\n") || (ignoredNote(paths, args) ?? "(no files match)"),
  warn: ignoredNote,
  run({ pattern, path = ".", gitignore = true, folders }, call) {
    const kind = explaining(path, () => kindAt(call.overlay, locate(path, call)));
    if (kind !== "folder") throw fileError(kind ? "ENOTDIR" : "ENOENT", path);
    const { folder, rest } = splitGlob(pattern, path, call);
    return search(folder, { glob: rest, folders }, gitignore, call);
  },
});

const lines = z.array(z.string());

/** As the program `grep` prints them: a colon after a match's number, a dash after a neighbour's, and each line once. */
function listMatches(matches: Match[]): string {
  const rows = new Map<string, string>();
  for (const { path, line, text, before = [], after = [] } of matches) {
    for (const [index, near] of [...before, text, ...after].entries()) {
      const number = line - before.length + index;
      const [key, mark] = [`${number} ${path}`, number === line ? ":" : "-"];
      if (number === line || !rows.has(key)) rows.set(key, [path, number, near].join(mark));
    }
  }
  return [...rows.values(), ...(matches.at(-1)?.truncated ? ["(more match: raise limit)"] : [])].join("\n");
}

export const grep: Tool = builtIn({
  name: "grep",
  description:
    "Lines matching a JavaScript regex, under path, in files that match glob. Obeys .gitignore. " +
    "If limit cut the result, its last row has truncated.",
  brief: { note: "JS regex", omit: ["literal", "limit", "gitignore", "truncated"] },
  input: z.strictObject({
    pattern,
    path: z.string().optional(),
    glob: pattern.optional(),
    ignore_case: z.boolean().optional(),
    literal: z.boolean().optional(),
    context: z.int().min(0).max(1000).describe("lines around each match").optional(),
    limit: z.int().min(1).optional(),
    gitignore: z.boolean().optional(),
  }),
  output: z.array(
    z.strictObject({
      path: z.string(),
      line: z.number(),
      text: z.string(),
      before: lines.optional(),
      after: lines.optional(),
      truncated: z.literal(true).optional(),
    }),
  ),
  effects: ["read"],
  recovery: "repeat",
  inline: true,
  inspect({ path = "." }, session) {
    const root = locate(path, session);
    return { subjects: [reads(root, isFolderAt(root))] };
  },
  summarize: ({ pattern, path }) => (path ? `${pattern} in ${path}` : pattern),
  display: (matches, args) => listMatches(matches as Match[]) || (ignoredNote(matches, args) ?? "(no lines match)"),
  warn: ignoredNote,
  run({ path = ".", glob = "*", gitignore = true, ...grep }, call) {
    if (grep.pattern.includes("\n")) throw new ToolError("A match cannot span lines. Search for one line.", "EINVAL");
    const [, not, names = ""] = /^(!(?!\()|)(.*)$/s.exec(glob) as RegExpExecArray;
    const files = not + (names.includes("/") ? names.replace(/^\.\//, "").replace(/\/$/, "/**") : `**/${names}`);
    return search(absolute(path, call), { glob: files, grep }, gitignore, call);
  },
});
