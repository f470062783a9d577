import { z } from "zod";
import { messageOf, UsageError } from "../../core/errors.ts";
import { isJsonObject, parseJson } from "../../core/json.ts";
import { settingsSchema } from "../../core/settings/index.ts";
import type { Environment } from "../../core/host/paths.ts";
import { isGroup, type Layer, parseLayer } from "./layer.ts";
import { bare, nearest, settingPaths } from "./schema-fields.ts";

const PREFIX = "PERDURE_";

/** What some variables say of one top-level setting. */
type Given = { names: string[]; key: string; value: unknown };

/** The layers of the variables that name a setting: PERDURE_MAX_STEPS, PERDURE_POLICY_READ_ONLY. */
export function readVariables(env: Environment): { layers: Layer[]; warnings: string[] } {
  const settings = new Map(
    settingPaths(settingsSchema).map((each) => [PREFIX + each.keys.join("_").toUpperCase(), each]),
  );
  const given: Given[] = [];
  const warnings: string[] = [];
  // Sorted, so that a field's variable comes after its group's.
  for (const name of Object.keys(env).sort()) {
    const text = name.startsWith(PREFIX) ? env[name]?.trim() : undefined;
    if (!text) continue;
    const setting = settings.get(name);
    if (setting) addVariable(given, name, setting.keys, valueOf(name, text, setting.schema));
    else {
      // Other variables share the prefix, so only a near miss is worth a word.
      const meant = nearest(name, [...settings.keys()], name.length > PREFIX.length + 8 ? 2 : 1);
      if (meant) warnings.push(`The variable ${name} is not a setting. Did you mean ${meant}?`);
    }
  }
  const layers = given.map(({ names, key, value }) =>
    parseLayer({ [key]: value }, `the variable${names.length > 1 ? "s" : ""} ${names.join(", ")}`),
  );
  return { layers, warnings };
}

/** An object that is no group, such as `webhook`, is checked and replaced whole, so its variables make one layer. */
function addVariable(given: Given[], name: string, [key = "", ...fields]: string[], leaf: unknown): void {
  const value = fields.reduceRight((inner, field) => ({ [field]: inner }), leaf);
  const earlier = isGroup(key) ? undefined : given.find((each) => each.key === key);
  if (earlier && isJsonObject(earlier.value)) {
    earlier.names.push(name);
    Object.assign(earlier.value, value);
  } else given.push({ names: [name], key, value });
}

function valueOf(name: string, text: string, wrapped: z.core.$ZodType): unknown {
  const schema = bare(wrapped);
  if (schema instanceof z.ZodString) return text;
  if (/^[[{]/.test(text)) {
    try {
      return parseJson(text);
    } catch (error) {
      throw new UsageError(`The variable ${name} is not valid JSON: ${messageOf(error)}. Correct it and try again.`);
    }
  }
  if (!(schema instanceof z.ZodArray)) return text;
  // A comma inside a rule's parentheses belongs to the rule.
  const items = text.match(/(?:[^,(]|\([^)]*\)?)+/g) ?? [];
  return items.map((item) => item.trim()).filter(Boolean);
}
