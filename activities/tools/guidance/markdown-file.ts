import { z } from "zod";
import { UsageError } from "../../../core/errors.ts";
import { squash } from "../../../core/settings/spelling.ts";
import { oneLine } from "../../../core/text.ts";

/** A skill or a command: Markdown, which YAML between two lines of `---` may precede. */
export interface MarkdownFile {
  name: string | undefined;
  description: string;
  hint: string | undefined;
  argumentNames: string[];
  forModel: boolean;
  forUser: boolean;
  body: string;
}

/** The Agent Skills specification's limit. */
const MAX_DESCRIPTION = 1024;
const FRONT_MATTER = /^\s*---[ \t]*\n(.*?\n)??(?:---|\.\.\.)[ \t]*(?:\n|$)/s;

// Any other field, such as `allowed-tools` or `model`, is ignored: a file from a clone must grant nothing.
const text = z.string().trim().optional().catch(undefined);
const flag = z.stringbool().optional().catch(undefined);
const fields = z.object({
  name: text,
  description: text,
  argumenthint: text,
  arguments: z.union([z.array(z.string()), z.string().transform((names) => names.split(/[\s,]+/))]).catch([]),
  disablemodelinvocation: flag,
  userinvocable: flag,
});

/** Makes these keys' values text, whatever they hold. */
function quoting(keys: RegExp, yaml: string): string {
  return yaml.replace(/^([\w-]+):[ \t]+(?![\s|>]|"[^"\n]*"\s*$|'[^'\n]*'\s*$)/gm, (start, key: string) =>
    keys.test(key) ? `${key}: |-\n ` : start,
  );
}

async function readFields(yaml: string, path: string): Promise<z.output<typeof fields>> {
  const { parseDocument } = await import("yaml");
  const parse = (source: string): ReturnType<typeof parseDocument> =>
    parseDocument(source, { schema: "failsafe", logLevel: "silent" });
  // Other agents take `argument-hint: [file] [line]` and `description: Use when: …`, though neither is such YAML.
  const strict = parse(quoting(/^argument.?hint$/i, yaml));
  const document = strict.errors.length === 0 ? strict : parse(quoting(/^(?!arguments$)/i, yaml));
  const values: unknown = document.errors.length === 0 ? (document.toJS() ?? {}) : undefined;
  if (typeof values !== "object" || Array.isArray(values)) {
    const problem = strict.errors[0]?.message.replace(/ at line \d+.*/s, "") ?? "it is no list of keys and values";
    throw new UsageError(`The front matter of ${path} is not valid YAML (${problem}). Correct it.`);
  }
  return fields.parse(Object.fromEntries(Object.entries(values ?? {}).map(([key, value]) => [squash(key), value])));
}

export async function parseMarkdownFile(source: string, path: string): Promise<MarkdownFile> {
  const [front = "", yaml = ""] = FRONT_MATTER.exec(source) ?? [];
  if (!front && /^\s*---[ \t]*\n[\w-]+:/.test(source))
    throw new UsageError(`The front matter of ${path} has no end. Close it with a line of ---.`);
  // Text from a web page has no-break spaces, which YAML would take as part of a key.
  const given = await readFields(yaml.replaceAll("\u00a0", " "), path);
  const body = source.slice(front.length).trim();
  const firstLine = body.replace(/^#+\s*/, "").split("\n", 1)[0] ?? "";
  return {
    name: given.name || undefined,
    description: oneLine(given.description || firstLine, MAX_DESCRIPTION),
    hint: given.argumenthint && oneLine(given.argumenthint),
    argumentNames: given.arguments,
    forModel: !given.disablemodelinvocation,
    forUser: given.userinvocable ?? true,
    body,
  };
}
