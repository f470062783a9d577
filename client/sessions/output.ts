import { z } from "zod";
import { describeIssues, isZodSchema, type ToolSchema } from "../../core/define-tool.ts";
import { messageOf, UsageError } from "../../core/errors.ts";
import type { Json, JsonObject } from "../../core/json.ts";
import type { SessionState } from "../../core/session.ts";
import { oneLine } from "../../core/text.ts";
import type { TurnResult } from "./lookup.ts";

const MAX_SCHEMA_LENGTH = 100_000;

/** The result of a turn whose `output` is a zod schema. Only a completed one has a value. */
export type TypedResult<Value> = Omit<TurnResult, "state" | "value"> &
  ({ state: "completed"; value: Value } | { state: Exclude<SessionState, "completed">; value: null });

/** The JSON Schema that the worker holds the turn to. A schema that would let everything through by mistake is refused. */
export async function outputSchemaOf(output: ToolSchema): Promise<JsonObject> {
  try {
    const text = JSON.stringify(isZodSchema(output) ? z.toJSONSchema(output, { io: "input" }) : output);
    if (text.length > MAX_SCHEMA_LENGTH) throw new Error(`it is longer than ${MAX_SCHEMA_LENGTH / 1000} KB`);
    const { $schema, ...schema } = JSON.parse(text) as JsonObject;
    if (Object.values(output).some(isZodSchema) && !isZodSchema(output))
      throw new Error("its fields need a z.object() around them");
    const isDraft7 = /draft-0\d/.test(String($schema));
    const Ajv = isDraft7 ? (await import("ajv")).Ajv : (await import("ajv/dist/2020.js")).Ajv2020;
    new Ajv({ strict: false, strictSchema: true, validateFormats: false, logger: false }).compile(schema);
    return isDraft7 ? { $schema: $schema!, ...schema } : schema;
  } catch (error) {
    throw new UsageError(
      `The output schema is not usable: ${oneLine(messageOf(error), 300)}. Give a JSON Schema, or a zod schema of JSON.`,
    );
  }
}

/** A zod schema can also refine and transform, which only the program that holds it can do. */
export async function parseOutput(output: ToolSchema | undefined, result: TurnResult): Promise<TurnResult> {
  if (!isZodSchema(output) || result.state !== "completed") return result;
  const parsed = await output["~standard"].validate(result.value);
  if (!parsed.issues) return { ...result, value: parsed.value as Json };
  const problems = describeIssues(parsed.issues as Parameters<typeof describeIssues>[0]);
  const error = {
    name: "InvalidOutput",
    message: `The turn ended, but its value fails the output schema: ${problems}.`,
  };
  return { ...result, state: "failed", value: null, error };
}
