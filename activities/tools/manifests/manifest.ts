import { z } from "zod";
import { messageOf, UsageError } from "../../../core/errors.ts";
import { isNoteKey, type IsText, readDataFile } from "../../../core/host/files/data-file.ts";
import { isJsonObject, isLongInteger, type Json } from "../../../core/json.ts";
import { squash } from "../../../core/settings/spelling.ts";
import { parseTemplate, type Template } from "./template.ts";

const MAX_TEMPLATE_LENGTH = 100_000;

/** An object whose keys may be in any letter case, as in `commandTemplate`. A key with no value counts as absent. */
function fields<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const known = Object.keys(shape);
  const respell = (value: unknown): unknown => {
    if (!isJsonObject(value)) return value;
    const entries = new Map<string, unknown>();
    for (const [key, item] of Object.entries(value)) {
      const proper = known.find((candidate) => squash(candidate) === squash(key)) ?? key;
      // A key that is given twice is kept apart, to be refused.
      if (item !== null && !isNoteKey(key)) entries.set(entries.has(proper) ? `${key} (a second time)` : proper, item);
    }
    return Object.fromEntries(entries);
  };
  const error = (issue: z.core.$ZodRawIssue): string | undefined =>
    issue.code === "unrecognized_keys" ? `unknown key "${issue.keys[0]}"; the keys are ${known.join(", ")}` : undefined;
  return z.preprocess(respell, z.strictObject(shape, { error })) as z.ZodType<z.output<z.ZodObject<Shape>>>;
}

const lowerCased = (value: unknown): unknown => (typeof value === "string" ? value.trim().toLowerCase() : value);
const name = z.string().regex(/^[A-Za-z][\w-]{0,63}$/, "use up to 64 letters, digits, _ and -, with a letter first");

const flag = z.union([z.boolean(), z.stringbool()], "expected true or false");
const longInteger = z.string().refine(isLongInteger);
const numeral = z.string().regex(/\d/).transform(Number);

/** What a default or a choice may be for each type, with or without quotes. */
const VALUES = {
  string: z.union([z.string(), z.number(), z.boolean()]).transform(String),
  number: z.union([z.number(), longInteger, numeral.pipe(z.number())]),
  integer: z.union([z.int(), longInteger, numeral.pipe(z.int())]),
  boolean: flag,
  array: z.array(z.json()),
  object: z.record(z.string(), z.json()),
};

const parameterSchema = fields({
  type: z.preprocess(lowerCased, z.object(VALUES).keyof()).default("string"),
  required: flag.default(false),
  description: z.string().optional(),
  enum: z.array(z.json()).min(1).optional(),
  default: z.json().optional(),
}).transform((parameter, context) => {
  const typed = (value: Json, ...path: (string | number)[]): Json => {
    const { data } = VALUES[parameter.type].safeParse(value);
    if (data === undefined) context.addIssue({ code: "custom", path, message: `expected the type ${parameter.type}` });
    return data ?? null;
  };
  if (parameter.enum) parameter.enum = parameter.enum.map((value, index) => typed(value, "enum", index));
  if (parameter.default !== undefined) parameter.default = typed(parameter.default, "default");
  return parameter;
});

/** A default or a choice is read as typed, since only its parameter's type says whether `3.10` is a number. */
const isValue: IsText = (keys) => squash(keys.at(-1) ?? "") === "default" || squash(keys.at(-2) ?? "") === "enum";

const manifestSchema = fields({
  name: z.string().trim().pipe(name),
  description: z.string().trim(),
  parameters: z.record(name, parameterSchema).default({}),
  implementation: fields({
    type: z.preprocess(lowerCased, z.literal("shell")),
    command_template: z.string().min(1).max(MAX_TEMPLATE_LENGTH),
    /** In seconds. */
    timeout: z.coerce.number().positive().optional(),
  }),
});

type Declared = z.output<typeof manifestSchema>;

export type Manifest = Declared & { template: Template };

/** The tools of one file. Throws a `UsageError` that names the first mistake. */
export async function readManifests(path: string): Promise<Manifest[]> {
  const data = await readDataFile(path, "manifest", isValue);
  const entries: unknown[] = Array.isArray(data) ? data : [data];
  const refuse = (problem: string): UsageError =>
    new UsageError(`Cannot use the manifest ${path}: ${problem}. Correct it and try again.`);
  if (data === undefined || data === null) throw refuse("it is empty");

  return entries.map((entry, index) => {
    const tool = Array.isArray(data) ? `tool ${index + 1}, ` : "";
    const parsed = manifestSchema.safeParse(entry, {
      error: ({ input }) => (input === undefined ? "missing" : undefined),
    });
    if (!parsed.success) {
      // A misspelt key also shows as a missing one, and says more.
      const { issues } = parsed.error;
      const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
      const reason = issue?.code === "invalid_key" ? issue.issues[0]?.message : issue?.message;
      throw refuse(`${tool}${issue?.path.length ? `${issue.path.join(".")}: ` : ""}${reason}`);
    }
    try {
      return { ...parsed.data, template: checkedTemplate(parsed.data) };
    } catch (error) {
      throw refuse(`${tool}implementation.command_template: ${messageOf(error)}`);
    }
  });
}

function checkedTemplate({ parameters, implementation }: Declared): Template {
  const source = implementation.command_template;
  const template = parseTemplate(source, new Set(Object.keys(parameters)));
  const placeholders = template.filter((part) => typeof part !== "string");
  for (const [key, { type }] of Object.entries(parameters)) {
    const uses = placeholders.filter((placeholder) => placeholder.name === key);
    if (uses.length === 0)
      throw new SyntaxError(`it never uses the parameter ${key}. Write {${key}} where its value goes`);
    if (uses.some(({ quoting }) => quoting === "arithmetic") && type !== "number" && type !== "integer") {
      throw new SyntaxError(`{${key}} is in arithmetic, where the shell would run text. Give it the type integer`);
    }
  }
  return template;
}
