import { z } from "zod";
import { PLANNER_CAPABILITIES } from "../../core/host/models/capabilities.ts";
import type { Json } from "../../core/json.ts";
import { CODE_TOOLS } from "../../core/settings/scripts.ts";
import { estimateTokens, plural } from "../../core/text.ts";
import type { Outcome } from "../../core/tools.ts";
import { type AssistantBlock, isPrompt, textOf } from "../../core/transcript.ts";
import { findUnit } from "../../core/units.ts";
import { NO_TOKENS } from "../../core/usage.ts";
import type { ModelRequest, Provider } from "../engine/provider.ts";
import { type Answer, NotUnderstood, plan } from "./plan.ts";
import { type Progress, progressOfCalls, resolve, type Step, writeScript } from "./steps.ts";
import type { ClockReading } from "./tools/clock.ts";
import type { Fact } from "./tools/corpus.ts";

// These two hold no digits, so that a scorecard cannot take them for an answer.
const STANDS_IN =
  "The offline planner stands in for a model here. For a real one, set ANTHROPIC_API_KEY or OPENAI_API_KEY, or add --provider ollama --model NAME.";
const ABILITIES = `It can do these, and chain them:
- arithmetic: "What is fifteen percent of eighty, plus two squared?"
- length, mass and temperature: "Convert five miles to km, then halve it"
- a few bundled facts: "How tall is Mount Everest in feet?"
- dates and times: "What day is it tomorrow?"`;

/** What "that" means in the next prompt. An answer carries it as `opaque`, since its text is rounded. */
const measure = z.object({ value: z.number(), unit: z.string() });

interface Worded {
  text: string;
  measure?: z.output<typeof measure>;
  isMiss?: boolean;
}

/** Stands in for a model. Like one, it keeps no state: each reply is made from the request alone. */
export const offlinePlanner: Provider = {
  name: "offline",
  model: "planner",
  capabilities: async () => PLANNER_CAPABILITIES,
  async reply(request) {
    const block = nextBlock(request);
    if (block.type === "text") request.onDelta("text", block.text);
    const inputTokens = estimateTokens(request.system + JSON.stringify([request.tools, request.messages]));
    const outputTokens = estimateTokens(block.type === "tool_call" ? JSON.stringify(block.input) : block.text);
    return { content: [block], stop: "end", tokens: { ...NO_TOKENS, inputTokens, outputTokens }, response: {} };
  },
};

function nextBlock({ messages, tools }: ModelRequest): AssistantBlock {
  // It cannot write a summary, so it gives the record back whole.
  if (tools.length === 0 && !messages.some(isPrompt)) return { type: "text", text: textOf(messages[0]!.content) };
  const lastAnswer = messages
    .flatMap((message) => (message.role === "assistant" && message.provider === "offline" ? message.content : []))
    .findLast((block) => block.type === "text");
  const say = (...parts: Worded[]): AssistantBlock => {
    const isMiss = parts.some((part) => part.isMiss);
    const text = [parts.map((part) => part.text).join("\n"), isMiss && ABILITIES, (isMiss || !lastAnswer) && STANDS_IN];
    // After a miss, "that" still means the last answer.
    const opaque = parts.at(-1)?.measure ?? (isMiss ? lastAnswer?.opaque : undefined);
    return { type: "text", text: text.filter(Boolean).join("\n\n"), opaque };
  };

  const start = messages.findLastIndex(isPrompt);
  // Attached files come before the prompt's own text.
  const prompt = textOf(messages[start]?.content.slice(-1) ?? []);
  const outcomes = messages
    .slice(start + 1)
    .flatMap(({ content }) => content.flatMap((block) => (block.type === "tool_result" && block.outcome) || []));
  try {
    const { steps, answers } = plan(prompt, measure.safeParse(lastAnswer?.opaque).data);
    const progress = progressOf(steps, tools, outcomes);
    if ("call" in progress) return { type: "tool_call", id: `call_${messages.length}`, ...progress.call };
    if ("error" in progress) return say({ text: `That could not be worked out. ${progress.error}`, isMiss: true });
    return say(...answers.map((answer) => word(answer, progress.results)));
  } catch (error) {
    if (!(error instanceof NotUnderstood)) throw error;
    return say({ text: `The offline planner did not understand that. ${error.message}`.trim(), isMiss: true });
  }
}

function progressOf(steps: Step[], tools: ModelRequest["tools"], outcomes: Outcome[]): Progress {
  const name = tools.find((tool) => tool.takesSource)?.name;
  const [outcome] = outcomes;
  if (!name || steps.length === 0) return progressOfCalls(steps, outcomes);
  if (outcome) return outcome.ok ? { results: outcome.value as Json[] } : { error: outcome.error.message };
  return { call: { name, input: { code: writeScript(steps, CODE_TOOLS.get(name) ?? "typescript") } } };
}

function word(answer: Answer, results: Json[]): Worded {
  if (answer.kind === "date") {
    const value = answer.question.answer(results[answer.step] as ClockReading);
    return typeof value === "string" ? { text: value } : { text: plural(value, "day"), measure: { value, unit: "" } };
  }
  if (answer.kind === "fact") {
    const [best] = results[answer.step] as Fact[];
    if (!best) return { text: "The offline planner found nothing on that in its small corpus.", isMiss: true };
    return { text: best.text, measure: measure.safeParse(best).data };
  }
  const { value, unit } = measure.parse({ value: resolve(answer.value, results), unit: resolve(answer.unit, results) });
  const shown = Math.abs(value) >= 1e9 ? value : Number(value.toPrecision(10));
  const known = findUnit(unit);
  const isSpeltOut = known && (known.dimension === "temperature" || (shown !== 1 && !/^[a-zµ]?[mg]$/.test(unit)));
  return { text: `${shown} ${isSpeltOut ? known.name : unit}`.trim(), measure: { value, unit } };
}
