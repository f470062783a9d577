import type { ErrorObject, Options } from "ajv";
import { distance } from "fastest-levenshtein";
import { messageOf } from "../../core/errors.ts";
import { withinTimeLimit } from "../../core/host/time-limit.ts";
import { isJsonObject, type Json, type JsonObject, type JsonSchema } from "../../core/json.ts";
import { shorten } from "../../core/text.ts";
import { withLongIntegersAs } from "../../sandbox/long-integers.ts";

const SHOWN_PROBLEMS = 5;
const OF_ARGUMENTS = { whole: "the arguments", part: "an argument" };
const OF_VALUE = { whole: "the value", part: "allowed" };
const LATER_KEYWORDS = /"(prefixItems|unevaluated(Items|Properties)|dependent(Required|Schemas)|\$dynamicRef)":/;

/** Keywords whose values are data, and keywords whose values map names to schemas. */
const DATA = new Set(["const", "enum", "default", "examples"]);
const MAPS = new Set(["properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas"]);
const TYPES: unknown[] = ["null", "boolean", "integer", "number", "string", "array", "object"];

/** Unicode patterns are the standard, but many real ones hold escapes that only the older syntax takes. */
const regExp = Object.assign(
  (pattern: string, flags: string): RegExp => {
    try {
      return new RegExp(pattern, flags);
    } catch {
      return new RegExp(pattern);
    }
  },
  { code: "regExp" },
);

const OPTIONS: Options = {
  strict: false,
  logger: false,
  allErrors: true,
  ownProperties: true,
  validateSchema: false,
  // Schemas often name a format more strictly than their tool reads it, so formats are left to the tool.
  validateFormats: false,
  multipleOfPrecision: 9,
  code: { regExp, optimize: false },
};

/** These can take exponential or quadratic time, which a script's arguments must not cost the worker. */
const SLOW_KEYWORDS = /"pattern":"|"patternProperties":|"uniqueItems":true/;
const TIME_LIMIT_MS = 250;

type Validator = (args: Json) => ErrorObject[];

const validators = new WeakMap<JsonObject, Promise<Validator>>();

/** Keywords as authors often get them wrong. Dropping one keeps the rest of the schema in force. */
function isBroken(keyword: string, value: Json, schema: JsonObject): boolean {
  if (keyword === "type") return ![value].flat().every((type) => TYPES.includes(type));
  if (keyword === "required") return !Array.isArray(value);
  if (keyword === "nullable") return schema.type === undefined;
  if (keyword === "exclusiveMinimum" || keyword === "exclusiveMaximum") return typeof value !== "number";
  if (keyword === "enum") return !Array.isArray(value) || (schema.type === "array" && !value.some(Array.isArray));
  return keyword === "id" || keyword === "$async";
}

function repair(schema: Json, isDraft7: boolean): Json {
  if (Array.isArray(schema)) return schema.map((part) => repair(part, isDraft7));
  if (!isJsonObject(schema)) return schema;
  // Draft 7 ignores whatever stands beside a reference.
  const isIgnored = (keyword: string): boolean =>
    isDraft7 && typeof schema.$ref === "string" && !["$ref", "definitions", "$defs", "properties"].includes(keyword);
  const kept = Object.entries(schema).filter(([key, value]) => !isBroken(key, value, schema) && !isIgnored(key));
  return Object.fromEntries(
    kept.map(([keyword, value]) => {
      if (DATA.has(keyword)) return [keyword, value];
      if (!MAPS.has(keyword) || !isJsonObject(value)) return [keyword, repair(value, isDraft7)];
      return [keyword, Object.fromEntries(Object.entries(value).map(([name, part]) => [name, repair(part, isDraft7)]))];
    }),
  );
}

async function compile({ $schema, ...schema }: JsonObject): Promise<Validator> {
  const text = JSON.stringify(schema);
  const isDraft7 = $schema ? !/20(19|20)-/.test(String($schema)) : !LATER_KEYWORDS.test(text);
  const Ajv = isDraft7 ? (await import("ajv")).Ajv : (await import("ajv/dist/2020.js")).Ajv2020;
  // An instance for each schema, so that their ids cannot clash and nothing outlives its tool.
  const ajv = new Ajv({ ...OPTIONS, meta: text.includes('"$ref":"http') });
  const validate = ajv.compile(repair(schema, isDraft7) as JsonObject);
  const mayBeSlow = SLOW_KEYWORDS.test(text);
  return (args) =>
    (mayBeSlow ? withinTimeLimit(TIME_LIMIT_MS, () => validate(args)) : validate(args)) ? [] : validate.errors!;
}

function closest(key: string, candidates: string[]): string | undefined {
  const plain = (name: string): string => name.toLowerCase().replace(/[-_ ]/g, "");
  const sorted = (name: string): string => [...plain(name)].sort().join("");
  return candidates.find((name) => {
    if (key.length > name.length * 2 + 2) return false;
    const gap = distance(plain(key), plain(name));
    if (gap === 0) return true;
    // Short names and numbered ones are often a letter apart on purpose.
    const isShort = name.length < (key.length > name.length ? 3 : 4);
    if (isShort || key.replace(/\d/g, "") === name.replace(/\d/g, "")) return false;
    return gap === 1 || (gap === 2 && (name.length >= 10 || sorted(key) === sorted(name)));
  });
}

/** The declared arguments that the call leaves out. */
function absentKeys({ properties }: JsonObject, args: JsonObject): string[] {
  return isJsonObject(properties) ? Object.keys(properties).filter((name) => !Object.hasOwn(args, name)) : [];
}

/** JSON Schema allows keys that a schema does not mention, but one that nearly spells an absent argument is a slip. */
function misspellings(schema: JsonObject, args: Json): string[] {
  const { properties } = schema;
  if (!isJsonObject(args) || !isJsonObject(properties) || schema.additionalProperties || schema.patternProperties) {
    return [];
  }
  return Object.keys(args)
    .filter((key) => !Object.hasOwn(properties, key))
    .slice(0, 1000)
    .flatMap((key) => {
      const meant = closest(key, absentKeys(schema, args));
      return meant ? [`${JSON.stringify(key)} is not an argument (did you mean ${JSON.stringify(meant)}?)`] : [];
    });
}

function describe({ instancePath, keyword, params, message }: ErrorObject, words = OF_ARGUMENTS): string {
  const path = instancePath.slice(1).replaceAll("/", ".").replaceAll("~1", "/").replaceAll("~0", "~");
  const inside = (key: string): string => JSON.stringify(path ? `${path}.${key}` : key);
  if (keyword === "required") return `${inside(params.missingProperty)} is required`;
  if (keyword === "additionalProperties") return `${inside(params.additionalProperty)} is not ${words.part}`;
  const subject = path ? JSON.stringify(path) : words.whole;
  if (keyword === "enum") return `${subject} must be one of ${JSON.stringify(params.allowedValues)}`;
  if (keyword === "const") return `${subject} must be ${JSON.stringify(params.allowedValue)}`;
  return `${subject} ${message}`;
}

function validatorOf(schema: JsonObject): Promise<Validator> {
  if (!validators.has(schema)) validators.set(schema, compile(schema));
  return validators.get(schema)!;
}

/** What is wrong with a call's arguments, worded for a model. A schema too broken to compile refuses nothing. */
export async function validateArguments(schema: JsonSchema, args: Json): Promise<string | undefined> {
  if (!isJsonObject(schema)) return schema === false ? "Invalid arguments: the schema allows none." : undefined;
  const slips = misspellings(schema, args);
  const numbered = withLongIntegersAs(Number, args, schema);
  let errors: ErrorObject[] = [];
  try {
    errors = (await validatorOf(schema))(numbered);
  } catch {
    // The schema does not compile, refers to itself without end, or takes too long. The tool is left to judge.
  }
  if (slips.length + errors.length === 0) return undefined;
  const others = errors
    .slice(0, 50)
    .map((error) => describe(error))
    .filter((text) => !slips.some((slip) => slip.startsWith(text)));
  const problems = [...new Set([...slips, ...others])].slice(0, SHOWN_PROBLEMS);
  return `Invalid arguments: ${problems.map((text) => shorten(text, 400)).join("; ")}.`;
}

/** What is wrong with a result. No tool stands behind this check, so a value that cannot be judged does not pass. */
export async function validateValue(schema: JsonSchema, value: Json): Promise<string | undefined> {
  if (!isJsonObject(schema)) return schema === false ? "the schema allows no value" : undefined;
  try {
    const errors = (await validatorOf(schema))(withLongIntegersAs(Number, value, schema));
    return (
      errors
        .slice(0, SHOWN_PROBLEMS)
        .map((error) => shorten(describe(error, OF_VALUE), 400))
        .join("; ") || undefined
    );
  } catch (error) {
    return `it could not be checked (${shorten(messageOf(error), 400)})`;
  }
}
