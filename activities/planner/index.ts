import { z } from "zod";
import { estimateTokens } from "../../core/text.ts";
import { type AssistantBlock, type Message, NEWS, textOf, type ToolResultBlock } from "../../core/transcript.ts";
import type { ModelRequest, Provider } from "../engine/provider.ts";
import { readClauses } from "./clauses.ts";
import { type Plan, planClauses, type Quantity } from "./plan.ts";
import { type Progress, progressOfCalls, progressOfScript } from "./results.ts";
import { writeScript } from "./script.ts";
import { NotUnderstood } from "./tokens.ts";
import { ABILITIES, STANDS_IN, wordAnswer, type Worded } from "./wording.ts";

/** An answer carries its exact value as `opaque`, since its text is rounded. */
const remembered = z.object({ value: z.number(), unit: z.string() });

/** Stands in for a model. Like one, it keeps no state: each reply is made from the request alone. */
export function createOfflineProvider(): Provider {
  return {
    name: "offline",
    model: "planner",
    capabilities: async () => ({ vision: false, audio: false, thinking: false, contextSize: 1_000_000 }),
    async reply(request) {
      const { system, tools, messages, onDelta } = request;
      const block = nextBlock(request);
      if (block.type === "text") onDelta("text", block.text);
      const inputTokens = estimateTokens(system + JSON.stringify([tools, messages]));
      const outputTokens = estimateTokens(block.type === "tool_call" ? JSON.stringify(block.input) : block.text);
      const tokens = { inputTokens, outputTokens, cacheReadTokens: 0, cacheWriteTokens: 0 };
      return { content: [block], stop: "end", tokens, response: {} };
    },
  };
}

/** Attached files come before the prompt's own text. */
function promptOf({ role, content }: Message): string | undefined {
  const text = textOf(content.slice(-1));
  const isNews = Object.values(NEWS).some((opening) => text.startsWith(opening));
  return role === "user" && content.at(-1)?.type !== "tool_result" && !isNews ? text : undefined;
}

function nextBlock({ messages, tools }: ModelRequest): AssistantBlock {
  const start = messages.findLastIndex((message) => promptOf(message) !== undefined);
  const said = messages
    .flatMap((message) => (message.role === "assistant" && message.provider === "offline" ? message.content : []))
    .filter((block) => block.type === "text");
  const say = (parts: Worded[]): AssistantBlock => {
    const isMiss = parts.some((part) => part.isMiss);
    const notes = [isMiss && ABILITIES, (isMiss || said.length === 0) && STANDS_IN];
    const text = [parts.map((part) => part.text).join("\n"), ...notes].filter(Boolean).join("\n\n");
    const quantity = parts.at(-1)?.quantity;
    // After a miss, "that" still means the last answer.
    return { type: "text", text, opaque: quantity ? { ...quantity } : isMiss ? said.at(-1)?.opaque : undefined };
  };

  const earlier: Quantity | undefined = remembered.safeParse(said.at(-1)?.opaque).data;
  let plan: Plan;
  try {
    plan = planClauses(readClauses(start < 0 ? "" : promptOf(messages[start]!)!), earlier);
  } catch (error) {
    if (!(error instanceof NotUnderstood)) throw error;
    return say([{ text: `The offline planner did not understand that. ${error.message}`.trim(), isMiss: true }]);
  }

  const blocks = messages
    .slice(start + 1)
    .flatMap((message) => message.content.filter((block): block is ToolResultBlock => block.type === "tool_result"));
  const progress = progressOf(plan, tools, blocks);
  if ("call" in progress) return { type: "tool_call", id: `call_${messages.length}`, ...progress.call };
  if ("error" in progress) return say([{ text: `That could not be worked out. ${progress.error}`, isMiss: true }]);
  return say(plan.answers.map((answer) => wordAnswer(answer, progress.results)));
}

function progressOf({ steps }: Plan, tools: ModelRequest["tools"], blocks: ToolResultBlock[]): Progress {
  const codeTool = tools.find((tool) => tool.takesSource);
  if (!codeTool || steps.length === 0) return progressOfCalls(steps, blocks);
  if (blocks[0]) return progressOfScript(blocks[0]);
  const code = writeScript(steps, codeTool.name === "execute_python" ? "python" : "typescript");
  return { call: { name: codeTool.name, input: { code } } };
}
