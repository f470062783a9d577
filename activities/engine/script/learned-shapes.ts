import { isJsonObject, type Json, type JsonObject } from "../../../core/json.ts";
import { shorten } from "../../../core/text.ts";
import { toolName } from "../../../core/tools.ts";
import { shapeKey } from "../toolbox/toolbox.ts";
import type { SliceDraft } from "./draft.ts";

const MAX_DEPTH = 4;
const MAX_KEYS = 40;
const SAMPLED_ITEMS = 20;
const MAX_HINTS = 10;
/** Keys that do not look like field names, such as ids and addresses, are data, and are never kept. */
const FIELD_NAME = /^[A-Za-z_$][A-Za-z_$-]{0,39}\d{0,3}$/;

interface Learned {
  schema: JsonObject;
  text: string;
}

/** The keys and types that the samples share, and none of their values. */
function shapeOf(samples: Json[], depth = 0): Learned {
  const present = samples.filter((sample) => sample !== null);
  const kinds = new Set(present.map((sample) => (Array.isArray(sample) ? "array" : typeof sample)));
  const [type] = kinds;
  if (!type || kinds.size > 1 || depth > MAX_DEPTH) return { schema: {}, text: "any" };
  if (type === "array") {
    const items = shapeOf(
      present.flatMap((sample) => (sample as Json[]).slice(0, SAMPLED_ITEMS)).slice(0, SAMPLED_ITEMS),
      depth + 1,
    );
    return { schema: { type, items: items.schema }, text: `${items.text}[]` };
  }
  if (type !== "object") return { schema: { type }, text: type };

  const objects = present.filter(isJsonObject);
  const keys = [...new Set(objects.flatMap(Object.keys))];
  if (keys.length > MAX_KEYS || !keys.every((key) => FIELD_NAME.test(key))) {
    const values = shapeOf(objects.flatMap(Object.values).slice(0, SAMPLED_ITEMS), depth + 1);
    return { schema: { type, additionalProperties: values.schema }, text: `Record<string, ${values.text}>` };
  }
  const fields = keys.map((key) => ({
    key,
    ...shapeOf(
      objects.map((object) => (Object.hasOwn(object, key) ? (object[key] ?? null) : null)),
      depth + 1,
    ),
  }));
  const required = keys.filter((key) => objects.every((object) => Object.hasOwn(object, key)));
  return {
    schema: { type, properties: Object.fromEntries(fields.map(({ key, schema }) => [key, schema])), required },
    text: `{ ${fields.map(({ key, text }) => `${key}${required.includes(key) ? "" : "?"}: ${text}`).join(", ")} }`,
  };
}

/** Learns what an outside tool with no output schema returns: for this conversation's next script, and for later stubs. */
export async function learnShape({ step, run, toolbox }: SliceDraft, name: string, value: Json): Promise<void> {
  const tool = toolbox.tools.get(name)?.tool;
  if (!tool || tool.source === "built-in" || tool.output !== undefined) return;
  const declared = toolbox.surface.functions.find((candidate) => toolName(candidate) === name);
  const { schema, text } = shapeOf([value]);
  // The fullest result seen so far tells the most.
  if (!declared || JSON.stringify(schema).length <= JSON.stringify(declared.learnedOutput ?? {}).length) return;
  declared.learnedOutput = schema;
  // Names of fields can be one user's data, and the store shows them to every session.
  if (step.session.user === undefined) await step.services.store.shapes.set(shapeKey(declared), schema);
  const opening = `Hint: ${toolbox.dialect.callName(declared, toolbox.surface.functions)} returned `;
  const others = run.notes.filter((note) => !note.startsWith(opening));
  if (others.length < MAX_HINTS) run.notes = [...others, opening + shorten(text, 600)];
}
