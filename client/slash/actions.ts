import { UsageError } from "../../core/errors.ts";
import { providerName } from "../../core/settings/model.ts";
import { type ActionName, wordsOf, wrongUse } from "../../core/slash.ts";
import { describeRewind, type Turn } from "../index.ts";
import type { Dialogue } from "./dialogue.ts";

export type CommandResult =
  | { kind: "text"; text: string; language?: "diff" }
  /** To be sent with `Dialogue.send`, and with `mentions` as its option. */
  | { kind: "prompt"; prompt: string; mentions?: string }
  /** It has begun, and is to be followed. */
  | { kind: "turn"; turn: Turn }
  /** The dialogue has changed to a fork, or to a fresh conversation. */
  | { kind: "moved"; text: string }
  | { kind: "exit" };

export interface CommandOptions {
  /** Asks the person before files change. Without it, the command says what to type in order to go on. */
  confirm?(question: string, details: string): Promise<boolean>;
}

type Action = (argument: string, dialogue: Dialogue, options: CommandOptions) => Promise<CommandResult>;

const LIMITS = ["max_steps", "max_tokens", "max_cost", "max_seconds"];

export const ACTIONS: Record<ActionName, Action> = {
  async model(argument, dialogue) {
    const words = wordsOf(argument);
    const provider = providerName.safeParse(words[0]?.toLowerCase()).data;
    const [name, ...others] = provider ? words.slice(1) : words;
    if (others.length > 0) throw wrongUse("model");
    if (argument) await dialogue.chooseModel({ ...(provider && { provider }), ...(name && { model: name }) });
    const next = await dialogue.outlook();
    const choice = `${next.model ?? "the default"} (${next.provider ?? "chosen by the host"})`;
    const text = argument
      ? `The model is ${choice} from the next prompt on.`
      : `The model is ${choice}. Choose another with /model [PROVIDER] NAME.`;
    return { kind: "text", text };
  },

  async permissions(argument, dialogue) {
    const [, named] = /^remove\s+(.+)$/is.exec(argument) ?? [];
    if (argument && !named) throw wrongUse("permissions");
    const { perdure, sessionId } = dialogue;
    const place = sessionId === undefined ? { workspace: (await dialogue.outlook()).workspace } : { sessionId };
    const permissions = await perdure.permissions(place);
    if (named) {
      const rule = permissions[Number(named) - 1]?.rule ?? named;
      await perdure.removePermission(rule, place);
      return { kind: "text", text: `Removed ${rule}. Such calls ask again.` };
    }
    const lines = permissions.map(({ rule, scope }, index) => `${index + 1}. ${rule}, for this ${scope}`);
    const text = [...lines, "Take one back with /permissions remove N."].join("\n");
    return { kind: "text", text: lines.length > 0 ? text : 'No answer of "always" has added a rule here.' };
  },

  async compact(argument, dialogue) {
    if (argument) throw wrongUse("compact");
    const id = sessionOf(dialogue, "compact");
    return { kind: "turn", turn: await dialogue.begin((options) => dialogue.perdure.compact(id, options)) };
  },

  async fork(argument, dialogue) {
    if (!/^([1-9]\d*)?$/.test(argument)) throw wrongUse("fork");
    const old = sessionOf(dialogue, "fork");
    const { sessionId } = await dialogue.perdure.fork(old, { turn: argument ? Number(argument) : undefined });
    dialogue.moveTo(sessionId);
    return { kind: "moved", text: `This is the fork, ${sessionId}. Reopen the original with: ${reopenCommand(old)}` };
  },

  async rewind(argument, dialogue, { confirm }) {
    const words = wordsOf(argument);
    const [extent = "1", ...others] = words.filter((word) => word !== "--yes");
    if (others.length > 0 || !/^([1-9]\d*|--undo)$/.test(extent)) throw wrongUse("rewind");
    const id = sessionOf(dialogue, "rewind");
    const request = extent === "--undo" ? { undo: true } : { turns: Number(extent) };
    const plan = await dialogue.perdure.rewind(id, { ...request, dryRun: true });
    const details = describeRewind(plan).join("\n");
    if (!words.includes("--yes")) {
      if (!confirm)
        return { kind: "text", text: `${details}\nNothing was changed. Go ahead with: /rewind ${extent} --yes` };
      if (!(await confirm("Rewind?", details))) return { kind: "text", text: "Nothing was changed." };
    }
    const done = await dialogue.perdure.rewind(id, { ...request, step: plan.step });
    return { kind: "text", text: describeRewind(done).join("\n") };
  },

  async resume(argument, dialogue) {
    const [, flag = "", amount] = /^(?:--)?([\w-]+)[\s=]+(\d+(?:\.\d+)?)$/.exec(argument) ?? [];
    const limit = flag.replaceAll("-", "_");
    if (argument && !LIMITS.includes(limit))
      throw new UsageError(`Give one of ${LIMITS.join(", ")} and a number, such as: /resume max_cost 5`);
    const id = sessionOf(dialogue, "resume");
    if (!argument && (await dialogue.perdure.result(id)).state === "completed")
      return { kind: "text", text: "There is nothing to resume: the last turn completed. Send a prompt." };
    const raised = argument ? { [limit]: Number(amount) } : {};
    const turn = await dialogue.begin((options) =>
      dialogue.perdure.resume(id, undefined, { ...options, settings: { ...options.settings, ...raised } }),
    );
    return { kind: "turn", turn };
  },

  async clear(argument, dialogue) {
    if (argument) throw wrongUse("clear");
    const old = dialogue.sessionId;
    if (old === undefined) return { kind: "text", text: "This conversation is fresh already." };
    await dialogue.clear();
    return { kind: "moved", text: `This is a fresh conversation. Reopen the last with: ${reopenCommand(old)}` };
  },

  exit: async () => ({ kind: "exit" }),
};

export function reopenCommand(sessionId: string): string {
  return `perdure chat --session ${sessionId}`;
}

function sessionOf({ sessionId }: Dialogue, verb: string): string {
  if (sessionId === undefined) throw new UsageError(`There is nothing to ${verb} yet. Send a prompt first.`);
  return sessionId;
}
