import { z } from "zod";
import type { JsonSchema } from "../../../../core/json.ts";
import { type ScriptFunction, scriptFunction, Wait } from "./script-function.ts";

export const sleep: ScriptFunction = scriptFunction({
  name: "sleep",
  intrinsic: true,
  description: "Wait, for free, for any length of time.",
  input: z.object({ ms: z.number() }),
  summarize: ({ ms }) => `${ms} ms`,
  perform({ ms }): Wait {
    const since = Date.now();
    return new Wait({
      kind: "timer",
      since,
      until: Math.min(since + Math.ceil(Math.max(0, ms)), Number.MAX_SAFE_INTEGER),
    });
  },
});

export const askUser: ScriptFunction = scriptFunction({
  name: "ask_user",
  description: "Ask the user and wait. Gives text, or a value that fits a JSON schema.",
  input: z.object({ question: z.string().min(1).max(20_000), schema: z.record(z.string(), z.any()).optional() }),
  summarize: ({ question }) => question,
  perform: ({ question, schema }) =>
    new Wait(
      { kind: "question", since: Date.now() },
      { kind: "question", message: question, schema: schema as JsonSchema | undefined },
    ),
});
