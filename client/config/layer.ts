import { z } from "zod";
import { UsageError } from "../../core/errors.ts";
import { isJsonObject } from "../../core/json.ts";
import { type Settings, settingsSchema } from "../../core/settings/index.ts";
import { squash } from "../../core/settings/spelling.ts";
import { oneLine } from "../../core/text.ts";
import { isNoteKey } from "../../core/host/files/data-file.ts";
import { bare, fieldsOf, nearest, settingPaths } from "./schema-fields.ts";

/** The settings that one source gives, checked, with no defaults filled in. */
export type Layer = Partial<Omit<Settings, "policy">> & { policy?: Partial<Settings["policy"]> };

type Fields = Record<string, unknown>;

const MAX_PROBLEMS = 5;
const BOOLEANS = new Map([
  ...["true", "yes", "on", "1"].map((word) => [word, true] as const),
  ...["false", "no", "off", "0"].map((word) => [word, false] as const),
]);

/** Groups such as `policy`, whose fields layers set one by one. Any other object is replaced whole. */
export function isGroup(key: string): boolean {
  const schema = fieldsOf(settingsSchema)?.[key];
  return schema instanceof z.ZodPrefault && fieldsOf(schema) !== undefined;
}

/** `source` names where the data comes from, in errors. */
export function parseLayer(data: unknown, source: string): Layer {
  const problems: string[] = [];
  const given = tidy(data ?? {}, settingsSchema, [], problems) as Fields;
  // Whoever names a sandbox means commands to run in it.
  if (isJsonObject(given.sandbox) && (given.sandbox.provider || given.sandbox.image)) given.sandbox.enabled ??= true;
  const parsed = settingsSchema.safeParse(given);
  for (const { path, message } of parsed.error?.issues ?? []) {
    const problem = message.replace(/^Invalid (input|option): /, "");
    problems.push(`${path.length > 0 ? path.join(".") : "The top level"}: ${problem}.`);
  }
  if (!parsed.success || problems.length > 0) {
    const lines = problems.slice(0, MAX_PROBLEMS).map((problem) => `\n  ${oneLine(problem, 300)}`);
    if (problems.length > MAX_PROBLEMS) lines.push(`\n  And ${problems.length - MAX_PROBLEMS} more.`);
    throw new UsageError(`Correct the settings in ${source}:${lines.join("")}`);
  }
  const entries = Object.entries(only(parsed.data, given));
  return Object.fromEntries(
    entries.map(([key, value]) => [key, isGroup(key) ? only(value as Fields, given[key] as Fields) : value]),
  );
}

function only(values: Fields, given: Fields): Fields {
  return Object.fromEntries(Object.entries(values).filter(([key]) => key in given));
}

/** Rewrites what people type (other letter case, quoted numbers, one item for a list) to what the schema expects. */
function tidy(value: unknown, wrapped: z.core.$ZodType, path: string[], problems: string[]): unknown {
  const schema = bare(wrapped);
  if (schema instanceof z.ZodArray) {
    const items: unknown = typeof value === "string" ? [value] : value;
    if (!Array.isArray(items)) return value;
    return items.map((item, index) => tidy(item, schema.element, [...path, `${index}`], problems));
  }
  if (schema instanceof z.ZodObject) {
    if (isJsonObject(value)) return tidyFields(value, schema, path, problems);
    const enabled = "enabled" in schema.shape ? BOOLEANS.get(String(value).trim().toLowerCase()) : undefined;
    return enabled === undefined ? value : { enabled };
  }
  if (schema instanceof z.ZodRecord && isJsonObject(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [key, tidy(item, schema.valueType, [...path, key], problems)]),
    );
  }
  if (typeof value !== "string") return value;
  const word = value.trim().toLowerCase();
  if (schema instanceof z.ZodBoolean) return BOOLEANS.get(word) ?? value;
  if (schema instanceof z.ZodNumber) return /^-?(\d+\.?\d*|\.\d+)$/.test(word) ? Number(word) : value;
  if (schema instanceof z.ZodEnum)
    return schema.options.find((option) => squash(`${option}`) === squash(word)) ?? value;
  return value;
}

function tidyFields(value: Fields, schema: z.ZodObject, path: string[], problems: string[]): Fields {
  const known = Object.keys(schema.shape);
  const isStrict = schema.def.catchall instanceof z.ZodNever;
  const fields = new Map<string, unknown>();
  for (const [typed, item] of Object.entries(value)) {
    if (isNoteKey(typed)) continue;
    const key = known.includes(typed) ? typed : known.find((name) => squash(name) === squash(typed));
    if (key === undefined) {
      if (isStrict) problems.push(unknownKey(typed, path, known));
      else fields.set(typed, item);
    } else if (fields.has(key)) problems.push(`${[...path, key].join(".")} is set twice, in two spellings. Keep one.`);
    else if (item !== null && item !== undefined)
      fields.set(key, tidy(item, schema.shape[key], [...path, key], problems));
  }
  return Object.fromEntries(fields);
}

function unknownKey(typed: string, path: string[], known: string[]): string {
  const sibling = nearest(typed, known, Math.max(2, Math.floor(typed.length / 3)));
  const elsewhere = settingPaths(settingsSchema).find(({ keys }) =>
    [keys.at(-1) ?? "", keys.join(".")].some((name) => squash(name) === squash(typed)),
  );
  const longer = known.find((name) => typed.length > 3 && squash(name).startsWith(squash(typed)));
  const guess = elsewhere?.keys.reduceRight((inner, outer) => `${outer}: { ${inner} }`) ?? sibling ?? longer;
  const hint = guess === undefined ? "docs/configuration.md lists them all." : `Did you mean "${guess}"?`;
  return `"${[...path, typed].join(".")}" is not a setting. ${hint}`;
}
