import { z } from "zod";
import type { SessionInfo } from "../../../core/define-tool.ts";
import { messageOf, UsageError } from "../../../core/errors.ts";
import type { CommandDefinition, HookName } from "../../../core/extension.ts";
import { DEADLINE_MS, DeadlinePassed, withDeadline } from "../../../core/host/extensions/deadline.ts";
import type { RegisteredHook, Registration } from "../../../core/host/extensions/register.ts";
import type { Hook } from "../../engine/extension-hooks.ts";
import type { Offer, SessionContext, SlashCommand } from "../../engine/tool.ts";
import { customTool, sessionInfoOf } from "./custom-tool.ts";

const COMMAND_DEADLINE_MS = 300_000;

const commandResult = z.union([z.string().transform((text) => ({ text })), z.object({ prompt: z.string() })]);

/** Binds what an extension registered to sessions. Its tools are made once, since validators are cached by schema. */
export function offererOf(source: string, registration: Registration): (context: SessionContext) => Promise<Offer> {
  const tools = registration.tools.map((definition) => customTool(definition, source));
  return async (context) => {
    const session = sessionInfoOf(context);
    const texts = await Promise.allSettled(
      registration.instructions.map((text) =>
        typeof text === "string" ? text : withDeadline("It", DEADLINE_MS, () => text(session)),
      ),
    );
    return {
      tools,
      commands: () => registration.commands.map((command) => commandOf(command, session)),
      hooks: registration.hooks.map((hook) => hookOf(source, hook, session)),
      instructions: texts.flatMap((text) => (text.status === "fulfilled" && text.value ? [String(text.value)] : [])),
      // An instruction that throws is reported by itself, so that the extension's tools and guards stay.
      missing: texts
        .filter((text) => text.status === "rejected")
        .map(({ reason }) => ({ name: `An instruction of ${source}`, reason: messageOf(reason), broken: true })),
    };
  };
}

function commandOf(command: CommandDefinition, session: SessionInfo): SlashCommand {
  const { name, description, readOnly = false } = command;
  const run: SlashCommand["run"] = async (argument) => {
    const result = await withDeadline(`/${name}`, COMMAND_DEADLINE_MS, () => command.run(argument, session));
    const { data } = commandResult.safeParse(result ?? "");
    if (!data) throw new UsageError(`/${name} ran, but gave neither text nor { prompt }. Fix its extension.`);
    return data;
  };
  return { name, description, readOnly, run };
}

function hookOf(source: string, { name, handler, timeoutMs }: RegisteredHook, session: SessionInfo): Hook {
  // A hook that timed out is not called again in this turn, or a script of 5,000 calls would wait 5,000 times.
  let hung: DeadlinePassed | undefined;
  const call = async (event: { type: HookName }): Promise<unknown> => {
    const copy = structuredClone(event);
    try {
      return await withDeadline(`its ${name} hook`, timeoutMs, () => handler(copy, session));
    } catch (error) {
      if (error instanceof DeadlinePassed) hung = error;
      throw error;
    }
  };
  if (name !== "before_tool") {
    return { name: source, notify: async (event) => void (event.type === name && !hung && (await call(event))) };
  }
  return {
    name: source,
    async guard(toolCall): Promise<string | undefined> {
      if (hung) throw hung;
      const { block } = Object(await call({ ...toolCall, type: name })) as { block?: unknown };
      if (block === undefined || block === null || block === false) return undefined;
      return (typeof block === "string" && block) || "it gave no reason";
    },
  };
}
