import { z } from "zod";
import { messageOf, UsageError } from "../../errors.ts";
import { settingsSchema } from "../../settings/index.ts";
import type { Environment } from "../paths.ts";
import { type Layer, parseLayer } from "./layer.ts";
import { bare, nearest, settingPaths } from "./schema-walk.ts";

const PREFIX = "PERDURE_";

/** One layer for each variable that names a setting: PERDURE_MAX_STEPS, PERDURE_POLICY_READ_ONLY. */
export function readVariables(env: Environment): { layers: Layer[]; warnings: string[] } {
  const settings = new Map(
    settingPaths(settingsSchema).map((each) => [PREFIX + each.keys.join("_").toUpperCase(), each]),
  );
  const layers: Layer[] = [];
  const warnings: string[] = [];
  // Sorted, so that a field's variable comes after its group's.
  for (const name of Object.keys(env).sort()) {
    const text = name.startsWith(PREFIX) ? env[name]?.trim() : undefined;
    if (!text) continue;
    const setting = settings.get(name);
    if (setting) {
      const data = setting.keys.reduceRight((inner, key) => ({ [key]: inner }), valueOf(name, text, setting.schema));
      layers.push(parseLayer(data, `the variable ${name}`));
    } else {
      // Other variables share the prefix, so only a near miss is worth a word.
      const meant = nearest(name, [...settings.keys()], name.length > PREFIX.length + 8 ? 2 : 1);
      if (meant) warnings.push(`The variable ${name} is not a setting. Did you mean ${meant}?`);
    }
  }
  return { layers, warnings };
}

function valueOf(name: string, text: string, wrapped: z.core.$ZodType): unknown {
  const schema = bare(wrapped);
  if (schema instanceof z.ZodString) return text;
  if (/^[[{]/.test(text)) {
    try {
      return JSON.parse(text);
    } catch (error) {
      throw new UsageError(`The variable ${name} is not valid JSON: ${messageOf(error)}. Correct it and try again.`);
    }
  }
  if (!(schema instanceof z.ZodArray)) return text;
  // A comma inside a rule's parentheses belongs to the rule.
  const items = text.match(/(?:[^,(]|\([^)]*\)?)+/g) ?? [];
  return items.map((item) => item.trim()).filter(Boolean);
}
