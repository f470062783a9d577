import { offlinePlanner } from "../../../activities/planner/index.ts";
import { localTools } from "../../../activities/planner/tools/index.ts";
import { type Message, textOf } from "../../../core/transcript.ts";
import { callContext, sessionContext } from "../../support/tool-context.ts";

const context = callContext(sessionContext());

export const callTool = async (name: string, args: any): Promise<any> =>
  localTools.find((tool) => tool.path[0] === name)!.run(args, context);

export function replyTo(messages: Message[], tools: any[] = []) {
  const signal = new AbortController().signal;
  return offlinePlanner.reply({ system: "", tools, messages, signal, onDelta() {}, readMedia: async () => "" });
}

export const user = (text: string): Message => ({ role: "user", content: [{ type: "text", text }] });

/** A conversation with scripts off, against the real tools. Gives the last answer's first paragraph. */
export async function converse(...prompts: string[]) {
  const messages: Message[] = [];
  const calls: [string, any][] = [];
  for (const prompt of prompts) {
    messages.push(user(prompt));
    for (;;) {
      const { content } = await replyTo(messages);
      messages.push({ role: "assistant", provider: "offline", model: "planner", content });
      const [block] = content;
      if (block?.type !== "tool_call") break;
      calls.push([block.name, block.input]);
      const outcome = await callTool(block.name, block.input).then(
        (value) => ({ ok: true, value }),
        (error) => ({ ok: false, error }),
      );
      const result = { type: "tool_result", callId: block.id, content: [], isError: !outcome.ok, outcome };
      messages.push({ role: "user", content: [result as any] });
    }
  }
  const text = textOf(messages.at(-1)!.content);
  return { text, answer: text.split("\n\n")[0]!, calls };
}
