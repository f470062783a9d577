import { z } from "zod";
import { UsageError } from "./errors.ts";
import { isJsonObject, type Json, type JsonObject } from "./json.ts";
import type { Identity } from "./session.ts";
import { concurrencySchema, rateLimitSchema } from "./settings/limits.ts";
import { oneLine } from "./text.ts";
import type { Effect, Exposure, MediaHandle, Question, Recovery } from "./tools.ts";

/** A zod schema, known by its shape so that the user's copy of zod need not be ours. */
export interface ZodSchema<Value = unknown> {
  readonly "~standard": { readonly types?: { readonly output: Value } | undefined };
}

export type ToolSchema = ZodSchema | { readonly [keyword: string]: unknown };

type ValueOf<Schema, Otherwise> = Schema extends ZodSchema<infer Value> ? Value : Otherwise;

/** The session that a tool, command or hook acts for. */
export interface SessionInfo extends Identity {
  sessionId: string;
  /** An absolute path. */
  workspace: string;
  /** The environment of the command that started the turn, keys included, with the session's `secrets` on top. */
  env: Readonly<Record<string, string | undefined>>;
}

export interface ToolContext extends SessionInfo {
  /** The same on every attempt and unique across sessions: an idempotency key. */
  callId: string;
  /** What the tool's `key` gave for this call. Pass it upstream, as the idempotency key. */
  key?: string;
  /** Whether an earlier attempt may have acted. */
  recovering: boolean;
  /** Aborts on a cancel, at the time limit, and when the worker shuts down. */
  signal: AbortSignal;
  /** Stores an image or a sound, and gives a handle that scripts can pass on. */
  saveMedia(bytes: Uint8Array, mediaType: string): Promise<MediaHandle>;
  /** Asks the session's user, and waits. Undefined if they decline. The time limit runs meanwhile. */
  ask(question: Question): Promise<Json | undefined>;
}

/** Declared as a method, so that a tool with typed arguments still fits in a list of tools. */
type ApprovalTest<Args> = { test(args: Args, context: SessionInfo): boolean | Promise<boolean> }["test"];

export interface ToolDefinition<Input extends ToolSchema = ToolSchema, Output extends ToolSchema = ToolSchema> {
  /** What scripts call. Dots make namespaces: `crm.find`. */
  name: string;
  description: string;
  /** A zod or JSON schema of one object. Without it the tool takes no arguments. */
  input?: Input;
  /** Types the result for scripts, which otherwise get `any`. */
  output?: Output;
  /** What policy judges the tool by. Empty for a pure function. */
  effects: Effect[];
  /** What follows an interrupted attempt. Default: `repeat` if it only reads, else `unknown`. */
  recovery?: Recovery;
  /** Default: `nested`, which is for scripts only. */
  exposure?: Exposure;
  /** For one attempt. Default: a minute. 0 means none. */
  timeoutMs?: number;
  /** How often it is tried while it throws `TransientError`. One with `retryAfterMs` does not count. Default: 3. */
  attempts?: number;
  /** Names the business operation. Calls with one key take effect once, across scripts and sessions. */
  key?(args: ValueOf<Input, JsonObject>, context: SessionInfo): string;
  /** True asks a person, whatever rules allow. False runs the call unasked, unless an ask or deny rule names it. */
  needsApproval?: boolean | ApprovalTest<ValueOf<Input, JsonObject>>;
  /** At most this many calls run at once, in all sessions and workers together. */
  concurrency?: number;
  /** At most `calls` start in any `seconds`, in all sessions and workers together. */
  rateLimit?: { calls: number; seconds: number };
  /** One line for the system prompt. */
  promptSnippet?: string;
  /** Rules for the system prompt. */
  guidelines?: string[];
  run(
    args: ValueOf<Input, JsonObject>,
    context: ToolContext,
  ): ValueOf<Output, unknown> | Promise<ValueOf<Output, unknown>>;
}

/**
 * A fault that may pass. The call is tried again, up to the tool's `attempts`, if the fault came `beforeEffect` or its
 * recovery allows; otherwise it ends as `OutcomeUnknown`. With `retryAfterMs`, the wait uses up no attempt.
 */
export class TransientError extends Error {
  override name = "TransientError";
  readonly beforeEffect: boolean;
  readonly retryAfterMs: number | undefined;

  constructor(message: string, options: { beforeEffect?: boolean; retryAfterMs?: number } = {}) {
    super(message);
    this.beforeEffect = options.beforeEffect ?? false;
    this.retryAfterMs = options.retryAfterMs;
  }
}

/** @internal */
export function isZodSchema(schema: unknown): schema is z.ZodType {
  return isJsonObject(schema) && "_zod" in schema;
}

/** @internal */
export const functionSchema = z.custom((value) => typeof value === "function", "expected a function");

/** @internal The longest delay that `setTimeout` takes. With a longer one, it fires at once. */
export const timeLimitSchema = z
  .number()
  .min(0)
  .max(2 ** 31 - 1);

const toolSchema = z.custom<ToolSchema>(
  (value) => isZodSchema(value) || (isJsonObject(value) && !("_def" in value) && !("~run" in value)),
  "expected a schema of zod 4, or a JSON Schema",
);

const definitionSchema = z.strictObject({
  name: z
    .string()
    .max(128)
    .regex(/^[\w-]+(\.[\w-]+)*$/, "expected letters, digits, _ and -, with dots between namespaces"),
  description: z.string().min(1),
  input: toolSchema.optional(),
  output: toolSchema.optional(),
  effects: z.array(z.enum(["read", "write", "execute", "network"]), {
    error: 'expected a list of "read", "write", "execute" and "network", or [] for a pure function',
  }),
  recovery: z.enum(["repeat", "reconcile", "unknown"]).optional(),
  exposure: z.enum(["direct", "nested", "both"]).optional(),
  timeoutMs: timeLimitSchema.optional(),
  attempts: z.int().min(1).optional(),
  key: functionSchema.optional(),
  needsApproval: z.union([z.boolean(), functionSchema], "expected true, false or a function").optional(),
  concurrency: concurrencySchema.optional(),
  rateLimit: rateLimitSchema.optional(),
  promptSnippet: z.string().optional(),
  guidelines: z.array(z.string()).optional(),
  run: functionSchema,
});

/** @internal */
export function describeIssues(issues: readonly { path: readonly PropertyKey[]; message: string }[]): string {
  return issues
    .slice(0, 5)
    .map(({ path, message }) => (path.length > 0 ? `"${path.join(".")}": ${message}` : message))
    .join("; ");
}

/** @internal JavaScript callers have no compiler to catch their slips. */
export function checkDefinition(kind: string, schema: z.ZodType, definition: unknown): void {
  const { error } = schema.safeParse(definition);
  if (!error) return;
  const name = isJsonObject(definition) && typeof definition.name === "string" ? ` "${oneLine(definition.name)}"` : "";
  throw new UsageError(`The ${kind}${name} is not valid: ${describeIssues(error.issues)}.`);
}

/** Declares a tool, for an extension or for `startWorker`. A zod `input` types the arguments of `run`. */
export function defineTool<Input extends ToolSchema = JsonObject, Output extends ToolSchema = JsonObject>(
  definition: ToolDefinition<Input, Output>,
): ToolDefinition<Input, Output> {
  checkDefinition("tool", definitionSchema, definition);
  const { name, input } = definition;
  const type = isZodSchema(input) ? input._zod.def.type : ((input as JsonObject | undefined)?.type ?? "object");
  const isLooseShape = !isZodSchema(input) && Object.values(input ?? {}).some(isZodSchema);
  if (isLooseShape || ["string", "number", "integer", "boolean", "array", "enum"].includes(String(type))) {
    throw new UsageError(
      `The input of the tool "${name}" must describe one object of named arguments: z.object({ … }), or { type: "object", properties }.`,
    );
  }
  return definition;
}
