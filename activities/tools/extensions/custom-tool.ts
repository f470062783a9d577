import { inspect } from "node:util";
import type { z } from "zod";
import {
  describeIssues,
  isZodSchema,
  type SessionInfo,
  type ToolDefinition,
  type ToolSchema,
} from "../../../core/define-tool.ts";
import { describeError, messageOf } from "../../../core/errors.ts";
import { exactInteger, isLongInteger, type Json, type JsonObject } from "../../../core/json.ts";
import { identityOf } from "../../../core/session.ts";
import { wellFormed } from "../../../core/text.ts";
import {
  BAD_RESULT,
  type Inspection,
  type SessionContext,
  toJsonSchema,
  type Tool,
  ToolError,
  TransientError,
} from "../../engine/tool.ts";
import { lostAnswer } from "./lost-answer.ts";

const NO_ARGUMENTS = { type: "object", properties: {}, additionalProperties: false };

export function sessionInfoOf(session: SessionContext): SessionInfo {
  const { sessionId, workspace, env } = session;
  return { ...structuredClone(identityOf(session)), sessionId, workspace, env: { ...env } };
}

/** A user's definition as a tool like any other. */
export function customTool(definition: ToolDefinition, source: string): Tool {
  const { name, description, input, output, effects, promptSnippet, guidelines } = definition;
  const recovery = definition.recovery ?? (effects.every((effect) => effect === "read") ? "repeat" : "unknown");
  return {
    path: name.split("."),
    description,
    source,
    input: input ? jsonSchemaOf(input, "input") : NO_ARGUMENTS,
    output: output && jsonSchemaOf(output, "output"),
    effects,
    recovery,
    exposure: definition.exposure ?? "nested",
    timeoutMs: definition.timeoutMs ?? 60_000,
    attempts: definition.attempts ?? 3,
    media: "handles",
    promptSnippet,
    guidelines,
    revision: [definition.run, definition.key].filter(Boolean).join("\n"),
    limits: { scope: `tool ${name}`, concurrency: definition.concurrency, rateLimit: definition.rateLimit },
    // A walk would make a read without its key.
    conduct: definition.key && recovery === "repeat" ? () => ({ kind: "harmless" }) : undefined,
    async inspect(given, session): Promise<Inspection> {
      // JSON Schema cannot hold a refinement, and nobody should be asked to approve a call that would fail one.
      const args = await parseArguments(input, given);
      const text = keyOf(definition, args, session);
      const needsApproval = await needsApprovalOf(definition, args, session);
      return { needsApproval, key: text === undefined ? undefined : { text, args: plainJson(args) } };
    },
    async run(args, call): Promise<Json> {
      const { callId, recovering, signal, saveMedia, ask } = call;
      try {
        const parsed = await parseArguments(input, args);
        const key = keyOf(definition, parsed, call);
        const context = { ...sessionInfoOf(call), callId, key, recovering, signal, saveMedia, ask };
        return plainJson(await definition.run(parsed, context));
      } catch (error) {
        const lost = (recovery !== "repeat" || definition.key) && lostAnswer(error);
        if (lost) throw new TransientError(lost, { beforeEffect: false });
        // By name and not `instanceof`, because a CommonJS program has its own copy of the class.
        if (describeError(error).name !== "TransientError") throw error;
        throw new TransientError(messageOf(error), error as TransientError);
      }
    },
  };
}

function keyOf(definition: ToolDefinition, args: JsonObject, session: SessionContext): string | undefined {
  if (!definition.key) return undefined;
  const key: unknown = definition.key(args, sessionInfoOf(session));
  // With no key the call could act twice, and with a blank one all such calls would pass for the first.
  if ((typeof key === "string" && key.trim()) || Number.isSafeInteger(key)) return String(key);
  throw new ToolError(
    `its key function must return text that is not blank, and gave ${inspect(key)}. The call did not run.`,
  );
}

async function needsApprovalOf(
  { needsApproval }: ToolDefinition,
  args: JsonObject,
  session: SessionContext,
): Promise<boolean | undefined> {
  if (typeof needsApproval !== "function") return needsApproval;
  // Only a plain false lets a call through, so that a forgotten `return` asks.
  return (await needsApproval(args, sessionInfoOf(session))) !== false;
}

function jsonSchemaOf(schema: ToolSchema, io: "input" | "output"): JsonObject {
  return isZodSchema(schema) ? toJsonSchema(schema, io) : (JSON.parse(JSON.stringify(schema)) as JsonObject);
}

async function parseArguments(schema: ToolSchema | undefined, args: JsonObject): Promise<JsonObject> {
  const copy = structuredClone(args);
  if (!isZodSchema(schema)) return copy;
  let result = await schema["~standard"].validate(copy);
  if (result.issues && fillBigints(copy, result.issues as z.core.$ZodIssue[])) {
    result = await schema["~standard"].validate(copy);
  }
  if (!result.issues) return result.value as JsonObject;
  const problems = describeIssues(result.issues as Parameters<typeof describeIssues>[0]);
  throw Object.assign(new Error(`Invalid arguments: ${problems}.`), { name: "InvalidArguments" });
}

/** JSON has no bigints. This makes one of each integer that the schema refused for not being one, and says if it did. */
function fillBigints(args: JsonObject, issues: z.core.$ZodIssue[], above: PropertyKey[] = []): boolean {
  const filled = issues.map((issue) => {
    const path = [...above, ...issue.path];
    if (issue.code === "invalid_union") return issue.errors.some((inner) => fillBigints(args, inner, path));
    if (issue.code !== "invalid_type" || issue.expected !== "bigint") return false;
    const holder = Object(path.slice(0, -1).reduce((part, key) => Object(part)[key], args));
    const key = path.at(-1) ?? "";
    if (!Number.isSafeInteger(holder[key]) && !isLongInteger(holder[key])) return false;
    holder[key] = BigInt(holder[key]);
    return true;
  });
  return filled.includes(true);
}

/** As `JSON.stringify` has it, except for the values that it would refuse or silently empty. */
function plainJson(result: unknown): Json {
  function convert(this: Record<string, unknown>, key: string, value: unknown): unknown {
    // `value` is what a Buffer's `toJSON` made of it, so the original is tested.
    if (ArrayBuffer.isView(this[key]) || value instanceof ArrayBuffer) {
      throw new Error("it holds bytes. Return text, or a handle from saveMedia");
    }
    if (typeof value === "string") return wellFormed(value);
    if (typeof value === "bigint") return exactInteger(value);
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set) return [...value];
    return value instanceof Error ? describeError(value) : value;
  }
  try {
    return JSON.parse(JSON.stringify(result, convert) ?? "null") as Json;
  } catch (error) {
    throw new ToolError(`the call ran, but its result is not JSON: ${messageOf(error).split("\n")[0]}.`, BAD_RESULT);
  }
}
