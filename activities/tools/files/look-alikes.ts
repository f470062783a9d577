// A model cannot see the narrow space in a screenshot's name, or that an accent is a character of its own. So an error
// for a missing path names the one that looks the same, with the difference spelt out.
import { readdirSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { codeOf } from "../../../core/errors.ts";
import { tolerating } from "../../../core/host/files/unless-missing.ts";
import { isInside } from "../../../core/policy/globs.ts";
import { pathDenial } from "../../../core/policy/index.ts";
import { policyContextOf } from "../../engine/policy-context.ts";
import { type SessionContext, type Tool, ToolError } from "../../engine/tool.ts";
import { absolute, entryAt, locateEntry } from "./paths.ts";
import { UNREADABLE } from "./scan.ts";

/** For each plain character, the Cyrillic and Greek letters and the marks that pass for it, in lower case. */
const DOUBLES = Object.entries({
  a: "аα",
  b: "вβ",
  c: "сϲ",
  e: "еε",
  h: "нһη",
  i: "іιı",
  j: "ј",
  k: "кκ",
  m: "мμ",
  o: "оο",
  p: "рρ",
  s: "ѕ",
  t: "тτ",
  x: "хχ",
  y: "уυ",
  "'": "‘’ʼ′`",
  '"': "“”„",
  "-": "‐‑‒–—−",
});
const PLAIN = new Map(DOUBLES.flatMap(([plain, doubles]) => [...doubles].map((double) => [double, plain])));

function appearanceOf(name: string): string {
  const bare = name.normalize("NFKD").replace(/[\p{M}\p{Cf}]/gu, "");
  return bare
    .toLowerCase()
    .replace(/./gsu, (character) => PLAIN.get(character) ?? character)
    .replace(/\s+/g, " ")
    .trim();
}

/** The path itself if it exists, or else one that looks like it. */
function existingLike(path: string): string | undefined {
  if (entryAt(path)) return path;
  const folder = existingLike(dirname(path));
  if (folder === undefined) return undefined;
  const wanted = appearanceOf(basename(path));
  const names = tolerating(UNREADABLE, () => readdirSync(folder)) ?? [];
  const name = names.includes(basename(path)) ? basename(path) : names.find((each) => appearanceOf(each) === wanted);
  return name && join(folder, name);
}

/** A sentence to add to the error for a missing path, or nothing. */
export function lookAlikeHint(path: string, session: SessionContext): string {
  const wanted = absolute(path, session);
  const found = tolerating(UNREADABLE, () => existingLike(wanted));
  if (!found || found === wanted || pathDenial(locateEntry(found, session), "read", policyContextOf(session)))
    return "";
  const shown = isInside(found, session.workspace) ? relative(session.workspace, found) : found;
  const spelt = JSON.stringify(shown).replace(/[^ -~]/g, (unit) =>
    path.includes(unit) ? unit : `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
  return ` A path that looks the same does exist. Copy it exactly: ${spelt}`;
}

export function namingLookAlikes(tool: Tool): Tool {
  return {
    ...tool,
    run(args, call) {
      const explain = (error: unknown): never => {
        if (error instanceof ToolError && codeOf(error) === "ENOENT") {
          const paths = [args.path, args.from, typeof args.to === "string" && dirname(args.to)];
          error.message += paths.map((path) => (typeof path === "string" ? lookAlikeHint(path, call) : "")).join("");
        }
        throw error;
      };
      // A read that ends at once stays clear of promises, which would double its cost.
      try {
        const result = tool.run(args, call);
        return result instanceof Promise ? result.catch(explain) : result;
      } catch (error) {
        return explain(error);
      }
    },
  };
}
