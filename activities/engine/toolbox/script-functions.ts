import { z } from "zod";
import { eventName } from "../../../core/outside-event.ts";
import type { Conduct } from "../conduct.ts";
import { builtIn, type BuiltInSpec, type Tool } from "../tool.ts";

/** A function that works on the session itself. It has no `run`: its handler is in script/functions. */
export type ScriptFunction = Omit<Tool, "run">;

type Spec<Input extends z.ZodType> = Omit<BuiltInSpec<Input>, "name" | "run" | "effects" | "recovery">;

/** Ties the type of `summarize` to `input`. */
const declare = <Input extends z.ZodType>(spec: Spec<Input>): Spec<Input> => spec;

const is = (kind: Conduct["kind"]) => (): Conduct => ({ kind });

const key = z.string().min(1).max(200);
const jsonSchema = z.record(z.string(), z.any());

const DECLARATIONS = {
  sleep: declare({
    intrinsic: true,
    description: "Wait, for free, for any length of time.",
    input: z.object({ ms: z.number() }),
    summarize: ({ ms }) => `${ms} ms`,
    conduct: is("wait"),
  }),
  store: declare({
    intrinsic: true,
    description: "Keep a value for later scripts.",
    input: z.object({ key, format: z.string(), data: z.string() }),
    summarize: (args) => args.key,
    conduct: is("rerun"),
  }),
  load: declare({
    intrinsic: true,
    description: "Read a stored value.",
    input: z.object({ key }),
    conduct: is("local-read"),
    summarize: (args) => args.key,
  }),
  stored: declare({
    intrinsic: true,
    description: "List the stored keys.",
    input: z.object({}),
    conduct: is("local-read"),
  }),
  continue_with: declare({
    intrinsic: true,
    description: "End the script, and start its source afresh with this input.",
    input: z.object({ input: z.any() }),
    summarize: () => "",
    conduct: is("wait"),
  }),
  wait_for_event: declare({
    // The code tool's description tells of it.
    unlisted: true,
    description:
      "Wait, for free, for an outside event such as a webhook, and get its JSON. Gives null after `timeout` seconds.",
    input: z.object({ name: eventName, timeout: z.number().min(0).optional() }),
    summarize: ({ name }) => name,
    conduct: is("wait"),
  }),
  previous_logs: declare({
    // The mark in a log that was cut tells of it.
    unlisted: true,
    description: "The whole text of the last logs that were cut.",
    input: z.object({}),
    output: z.string(),
    conduct: is("local-read"),
  }),
  ask_user: declare({
    description: "Ask the user and wait. Gives text, or a value that fits a JSON schema.",
    brief: { omit: ["schema"] },
    input: z.object({ question: z.string().min(1).max(20_000), schema: jsonSchema.optional() }),
    summarize: ({ question }) => question,
    conduct: is("wait"),
  }),
  attach_media: declare({
    description: "Show yourself the images behind a media handle, or a list of them.",
    // Loose, so that a handle itself will do as the argument.
    input: z.looseObject({ media: z.any() }),
    summarize: () => "",
    conduct: is("rerun"),
  }),
  previous_results: declare({
    // The report on a failed script tells of it, when it is of use.
    unlisted: true,
    description:
      "The calls that the previous script and all unfinished ones made, oldest first, without running them again.",
    input: z.object({ name: z.string().optional().describe("Only this function's") }),
    output: z.array(
      z.object({ name: z.string(), arguments: z.any(), value: z.any(), uncertain: z.string().optional() }),
    ),
    conduct: is("opaque-read"),
  }),
  search_tools: declare({
    // The prompt lists it only when there are too many functions to list them all.
    unlisted: true,
    description: "Find functions by keywords, best first. Return the result to read their signatures.",
    input: z.object({ query: z.string().min(1).max(500), limit: z.int().min(1).max(50).optional() }),
    output: z.array(z.object({ name: z.string(), signature: z.string() })),
    summarize: ({ query }) => query,
    conduct: is("local-read"),
  }),
  subagent: declare({
    description:
      "Give a task to a fresh agent that sees only the prompt. Gives its answer: text, or a value that fits a JSON schema.",
    brief: { note: "sees only the prompt; gives text, or fits a JSON schema", omit: ["model", "deny"] },
    input: z.object({
      prompt: z.string().min(1),
      schema: jsonSchema.optional(),
      model: z.string().min(1).optional(),
      read_only: z.boolean().optional(),
      deny: z.array(z.string()).optional().describe("function names"),
    }),
    summarize: ({ prompt }) => prompt,
    conduct: is("harmful"),
  }),
};

export type FunctionName = keyof typeof DECLARATIONS;
export type ArgumentsOf<Name extends FunctionName> = z.input<(typeof DECLARATIONS)[Name]["input"]>;

export const scriptFunctions: ScriptFunction[] = Object.entries(DECLARATIONS).map(([name, spec]) => {
  const declared = { ...(spec as Spec<z.ZodType>), name };
  const { run: _, ...rest } = builtIn({ ...declared, effects: [], recovery: "repeat", run: () => null });
  return rest;
});
