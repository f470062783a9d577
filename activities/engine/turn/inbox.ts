import type { JsonSchema } from "../../../core/json.ts";
import { enterPhase } from "../../../core/phases.ts";
import type { NumberedInput, PromptContent, ScriptSource, TurnState } from "../../../core/session.ts";
import { clip, oneLine } from "../../../core/text.ts";
import { mediaNames, textOf } from "../../../core/transcript.ts";
import { PREVIEW_LENGTH } from "./lifecycle.ts";
import { askForOutput } from "./output.ts";
import type { Step } from "../step/step.ts";

/** Moves new inputs to the queue, and returns them. `resume` and `approve` take effect at once instead. */
export async function readInbox(step: Step, throughInput = Infinity): Promise<NumberedInput[]> {
  const { checkpoint } = step;
  const unread = await step.services.store.inputs.after(step.session.id, checkpoint.inbox);
  const inputs = unread.filter((input) => input.number <= throughInput);
  for (const input of inputs) {
    checkpoint.inbox = input.number;
    if (input.kind === "resume") applyOptions(step, input);
    else if (input.kind === "approve") applyOptions(step, { ...input, yes: true });
    else checkpoint.queue.push(input);
  }
  return inputs;
}

function applyOptions({ checkpoint, turn }: Step, { settings, output, yes, by }: NumberedInput): void {
  if (output) turn.output = output;
  if (settings) checkpoint.settings = settings;
  if (yes) [turn.yes, turn.yesBy] = [true, by];
}

export function nextTurnKind({ checkpoint }: Step): TurnState["kind"] {
  const kind = checkpoint.queue[0]?.kind;
  return kind === "script" || kind === "compact" ? kind : "prompt";
}

/** Makes the input at the head of the queue part of the current turn. */
export async function takeInput(step: Step): Promise<void> {
  const { checkpoint, turn } = step;
  const input = checkpoint.queue.shift();
  if (!input) return;
  applyOptions(step, input);
  if (input.kind === "prompt") {
    turn.lastPrompt = { number: input.number, yes: input.yes };
    await takePrompt(step, await step.get<PromptContent>(input.content));
    if (input.output) step.tellModel(askForOutput(await step.get<JsonSchema>(input.output)));
  }
  if (input.kind === "compact") enterPhase(turn, { kind: "compact" });
  if (input.kind === "script") {
    enterPhase(turn, { kind: "submitted", source: input.script });
    turn.hasNotRun = true;
    checkpoint.title ||= oneLine((await step.get<ScriptSource>(input.script)).name);
  }
}

async function takePrompt(step: Step, content: PromptContent): Promise<void> {
  const { checkpoint, turn } = step;
  const text = textOf(content);
  step.append({ role: "user", content });
  step.emit({ type: "user_message", text, media: mediaNames(content) });
  checkpoint.title ||= oneLine(text);
  checkpoint.preview = clip(text, PREVIEW_LENGTH);
  turn.streaks.repeats = undefined;
  if (turn.phase.kind === "done") enterPhase(turn, { kind: "model" });
}

/** Hands the model the prompts that were sent while it worked. */
export async function takePrompts(step: Step): Promise<void> {
  while (step.checkpoint.queue[0]?.kind === "prompt") await takeInput(step);
}
