import { z } from "zod";
import { chosenByNumber, listChoices } from "../../core/choices.ts";
import { UsageError } from "../../core/errors.ts";
import { isJsonObject, type Json, type JsonSchema, parseJson } from "../../core/json.ts";
import { oneLine } from "../../core/text.ts";
import { withLongIntegersAs } from "../../sandbox/long-integers.ts";

/** People type text. It is taken as a choice's number, as it is, as JSON, or as the one field of a form: whichever fits. */
export function fitAnswer(value: Json, schema: JsonSchema | undefined): Json {
  if (schema === undefined) return value;
  let validator: z.ZodType;
  try {
    validator = z.fromJSONSchema(schema);
  } catch {
    validator = z.any();
  }
  const chosen = typeof value === "string" ? chosenByNumber(value, schema) : undefined;
  const readings = chosen !== undefined ? [chosen] : typeof value === "string" ? readingsOf(value) : [value];
  const fields = isJsonObject(schema) && isJsonObject(schema.properties) ? Object.keys(schema.properties) : [];
  const demanded = isJsonObject(schema) && Array.isArray(schema.required) ? schema.required : [];
  const [field] = fields.length === 1 ? fields : demanded.length === 1 ? demanded : [];
  const candidates = [
    ...readings,
    ...(typeof field === "string" ? readings.map((reading) => ({ [field]: reading })) : []),
  ];
  // zod's integers end at 2^53, so the largest of them stands in for a longer one.
  const fitting = candidates.find(
    (candidate) => validator.safeParse(withLongIntegersAs(() => Number.MAX_SAFE_INTEGER, candidate, schema)).success,
  );
  if (fitting !== undefined) return fitting;
  const choices = listChoices(schema);
  if (choices) throw new UsageError(`That answer does not fit the question. The choices are:\n${choices.join("\n")}`);
  const problem = oneLine(z.prettifyError(validator.safeParse(readings[0]).error!), 300);
  throw new UsageError(
    `That answer does not fit the question: ${problem}. Give JSON for this schema: ${oneLine(JSON.stringify(schema), 1000)}`,
  );
}

function readingsOf(text: string): Json[] {
  if (/^\s*(y|yes|n|no)\s*$/i.test(text)) return [/y/i.test(text), text];
  try {
    const parsed = parseJson(text);
    // Whoever types an object means a form, even one that does not fit.
    return isJsonObject(parsed) ? [parsed] : [parsed, text];
  } catch {
    return [text];
  }
}
