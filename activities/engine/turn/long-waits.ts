// Few conversations need `wait_for_event` or `continue_with`, so the fixed prompt leaves them out. The model is told of
// them once, when a prompt seems to call for one or an event has come.
import { rootOf } from "../../../core/session.ts";
import { oneLine } from "../../../core/text.ts";
import { type Message, textOf } from "../../../core/transcript.ts";
import type { Step } from "../step/step.ts";
import { unansweredPrompts } from "./compaction.ts";

const OPENING = "Scripts that run for long have two more functions.";
const CALLS_FOR_THEM = new RegExp(
  [
    "web ?hook|wait_for_event|continue_with|perdure emit|for ?ever|indefinitely|endless|hourly|nightly",
    "(wait\\w*|listen\\w*|when(ever)?|until|each|every|once)\\b[^.]{0,80}\\b(events?|callbacks?|signals?|arrives?|comes in)\\b",
    "(every|each) (\\w+ )?(second|minute|hour|day|night|morning|week)",
    "keep (on )?(watching|checking|polling|monitoring|running)|monitor\\b|poll\\b",
  ]
    .map((words) => `\\b(${words})`)
    .join("|"),
  "i",
);

/** Appends, and returns, the message if it is due. */
export async function mentionLongWaits(step: Step, history: Message[]): Promise<Message[]> {
  const { tools, context } = await step.toolbox();
  const { scripts, language } = context.settings;
  const prompts = unansweredPrompts(history);
  if (prompts.length === 0 || !scripts || !tools.has("wait_for_event")) return [];
  if (history.some(({ role, content }) => role === "user" && textOf(content).startsWith(OPENING))) return [];
  const rootId = rootOf(step.session);
  const names = new Set((await step.store.emitted.untaken(rootId)).map(({ name }) => name));
  if (names.size === 0 && !prompts.some(({ content }) => CALLS_FOR_THEM.test(textOf(content)))) return [];

  const [args, nothing] =
    language === "python" ? ['name="paid", timeout=3600', "None"] : ['{ name: "paid", timeout: 3600 }', "null"];
  const lines = [
    OPENING,
    `\`await wait_for_event(${args})\` waits, for free, for an outside event and gives its JSON, or ${nothing} after the optional timeout in seconds. One that came early is kept. People and webhooks send one with \`perdure emit ${rootId} NAME JSON\` or its HTTP route.`,
    `\`await continue_with(state)\` ends the script and starts it afresh, with that JSON in the global \`input\` (${nothing} at first). Write a loop that has no end that way, or its record grows with each pass.`,
    ...(names.size > 0 ? [`These events have come already: ${oneLine([...names].join(", "), 500)}`] : []),
  ];
  return [step.tellModel(lines.join("\n"))];
}
