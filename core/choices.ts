// A question's schema, as a person reads it and answers it.

import { isJsonObject, type Json, type JsonSchema } from "./json.ts";
import { oneLine } from "./text.ts";

interface Choice {
  options: { value: Json; label: string }[];
  isMultiple: boolean;
  /** False if an option is a number itself, since a typed 2 could then mean either. */
  isNumbered: boolean;
}

function optionsOf(schema: unknown): Choice["options"] | undefined {
  if (!isJsonObject(schema)) return undefined;
  const option = (value: Json, title?: Json): Choice["options"][number] => {
    const label = title ?? value;
    return { value, label: typeof label === "string" ? label : JSON.stringify(label) };
  };
  const { enum: values, enumNames: names, oneOf, anyOf = oneOf } = schema;
  if (Array.isArray(values))
    return values.map((value, index) => option(value, Array.isArray(names) ? names[index] : undefined));
  if (!Array.isArray(anyOf)) return undefined;
  const constants = anyOf.flatMap((each) =>
    isJsonObject(each) && each.const !== undefined ? [option(each.const, each.title)] : [],
  );
  return constants.length === anyOf.length ? constants : undefined;
}

function fieldsOf(schema: unknown): [string, Json][] {
  return isJsonObject(schema) && isJsonObject(schema.properties) ? Object.entries(schema.properties) : [];
}

/** A form whose only field is a choice counts as that choice. */
export function choiceOf(schema: unknown): Choice | undefined {
  const fields = fieldsOf(schema);
  const field = fields.length === 1 ? fields[0]![1] : schema;
  const isMultiple = isJsonObject(field) && field.type === "array";
  const options = optionsOf(isMultiple ? field.items : field);
  if (!options?.length) return undefined;
  const isNumbered = !options.some(({ value }) => /^\d+$/.test(String(value)));
  return { options, isMultiple, isNumbered };
}

/** What the typed numbers stand for. Undefined if the text is not numbers from the question's list. */
export function chosenByNumber(text: string, schema: JsonSchema): Json | undefined {
  const choice = choiceOf(schema);
  if (!choice?.isNumbered || !/^\d[\d,\s]*$/.test(text.trim())) return undefined;
  const chosen = [...new Set(text.match(/\d+/g))].map((number) => choice.options[Number(number) - 1]?.value);
  if (chosen.includes(undefined)) return undefined;
  return choice.isMultiple ? (chosen as Json[]) : chosen.length === 1 ? chosen[0] : undefined;
}

/** Undefined if the question is not a choice. */
export function listChoices(schema: JsonSchema | undefined): string[] | undefined {
  const choice = choiceOf(schema);
  if (!choice) return undefined;
  const { options, isMultiple, isNumbered } = choice;
  const lines = options.map(({ value, label }, index) =>
    isNumbered
      ? `${index + 1}. ${oneLine(label, 500)}`
      : `- ${oneLine(label === String(value) ? label : `${JSON.stringify(value)}: ${label}`, 500)}`,
  );
  if (isMultiple) lines.push(isNumbered ? "Choose any of them, such as: 1, 2" : "Choose any of them, as a JSON list.");
  return lines;
}

/** The lines that tell a person what kind of answer fits. */
export function describeAnswer(schema: JsonSchema | undefined): string[] {
  if (!isJsonObject(schema)) return [];
  const describe = (field: unknown): string => {
    const { type, description } = Object(field) as Record<string, unknown>;
    const values = optionsOf(field)?.map(({ value }) => (typeof value === "string" ? value : JSON.stringify(value)));
    const isSimple = type !== undefined && type !== "array" && type !== "object";
    const kind = values?.join(" | ") ?? (type === "boolean" ? "yes | no" : isSimple ? type : JSON.stringify(field));
    return oneLine([kind, description].filter(Boolean).join(" · "), 500);
  };
  const fields = fieldsOf(schema).map(([name, field]) => `${oneLine(name)}: ${describe(field)}`);
  if (fields.length > 1) return ["As JSON, with:", ...fields];
  return listChoices(schema) ?? [fields[0] ?? describe(schema)];
}
