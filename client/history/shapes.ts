// What an exported session must look like before it may enter the store. Fields that nothing relies on pass unchecked.
import { z } from "zod";

export const hashShape = z.string().regex(/^[0-9a-f]{64}$/, "expected a SHA-256 in hex");

const count = z.number().nonnegative();
const text = z.string();
const errorShape = z.object({ name: text, message: text, code: z.union([text, z.number()]).optional() });
const tokens = { inputTokens: count, outputTokens: count, cacheReadTokens: count, cacheWriteTokens: count };
const usage = z.object({ steps: count, ...tokens, cost: count.nullable() });

export const parentShape = z.object({ sessionId: text, rootId: text, callId: text, depth: count });

const conversation = z.object({
  settings: hashShape,
  prefix: hashShape.optional(),
  announced: hashShape.optional(),
  transcript: hashShape.optional(),
  values: hashShape.optional(),
  lastJournal: hashShape.optional(),
  ledger: hashShape.optional(),
  cutLogs: hashShape.optional(),
  contextTokens: count,
});

export const checkpointShape = conversation.extend({
  state: z.enum(["running", "paused", "completed", "failed", "cancelled"]),
  title: text,
  usage,
  pastTurns: hashShape.optional(),
  turn: z.object({
    number: count,
    kind: z.enum(["prompt", "script", "compact"]),
    afterEvent: count,
    usage,
    text: hashShape.optional(),
    value: hashShape.optional(),
    error: errorShape.optional(),
  }),
});

export const turnShape = z.object({
  number: count,
  conversation,
  snapshot: z.unknown().optional(),
  remoteCalls: z.array(text).optional(),
});

const call = { id: text, name: text, summary: text, parent: text.optional() };
const EVENT_FIELDS: Record<string, z.ZodType> = {
  session: z.union([
    z.object({ state: z.literal("running"), turn: count }),
    z.object({ state: text, turn: count, text, value: z.unknown(), usage, error: errorShape.nullable() }),
  ]),
  user_message: z.object({ text, media: z.array(text) }),
  ...Object.fromEntries(
    ["delta", "reasoning", "assistant_message", "log", "notice"].map((type) => [type, z.object({ text })]),
  ),
  provider_metadata: z.object({ provider: text, model: text, response: z.object({}), tokens: z.object(tokens) }),
  tool_call: z.object({ ...call, script: z.object({ language: text, source: text }).optional() }),
  tool_result: z.object({ ...call, preview: text, error: errorShape.optional(), journal: hashShape.optional() }),
  retry: z.object({ cause: text }),
  approval: z.object({ request: z.object({ id: text, kind: text, tool: text }) }),
  decision: z.object({ tool: text, by: text }),
  error: z.object({ error: errorShape }),
};

export const eventShape: z.ZodType<{ seq: number; type: string; at: number }, { seq: number }> = z
  .looseObject({ seq: count, type: text, at: count })
  .superRefine((event, context): void => {
    const fields = Object.hasOwn(EVENT_FIELDS, event.type) ? EVENT_FIELDS[event.type] : undefined;
    for (const { path, message } of fields?.safeParse(event).error?.issues ?? [])
      context.addIssue({ code: "custom", path, message });
  });

const textBlock = z.object({ type: z.literal("text"), text });
const mediaBlock = z.object({ type: z.enum(["image", "audio", "document"]), mediaType: text, hash: hashShape });
const resultBlock = z.object({
  type: z.literal("tool_result"),
  callId: text,
  content: z.array(z.union([textBlock, mediaBlock])),
});
const assistantBlock = z.union([
  z.object({ type: z.enum(["text", "reasoning"]), text }),
  z.object({ type: z.literal("tool_call"), id: text, name: text }),
]);

export const messageShape = z.discriminatedUnion("role", [
  z.object({ role: z.literal("user"), content: z.array(z.union([textBlock, mediaBlock, resultBlock])) }),
  z.object({ role: z.literal("assistant"), content: z.array(assistantBlock) }),
]);

export const ledgerPageShape = z.union([
  z.object({
    script: text,
    job: text,
    journal: hashShape,
    lap: z.object({ number: count, firstActed: z.object({ script: text, journal: hashShape }).optional() }).optional(),
  }),
  z.object({ resolved: text }),
]);
export const sharingShape = z.object({
  shared: z.array(z.tuple([z.array(z.union([text, count])), hashShape])).optional(),
});
export const prefixShape = z.object({ system: text, tools: z.array(z.object({ name: text, description: text })) });
export const announcedShape = z.object({ functions: z.record(text, text) });
export const valuesShape = z.array(z.tuple([text, z.object({ hash: hashShape, bytes: count })]));
