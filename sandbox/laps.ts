import type { Json } from "../core/json.ts";
import type { Machine, Reaction, ScriptEnd } from "./engine.ts";

/** In every language, to ask for `continue_with` is to return. Only a failure can still change that end. */
export function endingLaps(machine: Machine): Machine {
  let end: ScriptEnd | undefined;
  return {
    ...machine,
    async react(delivery): Promise<Reaction> {
      const reaction = await machine.react(delivery);
      for (const { id, name, args } of reaction.asked) {
        if (name !== "continue_with") continue;
        end ??= { ok: true, value: null, next: { input: (args as { input?: Json }).input ?? null } };
        reaction.withdrawn.push(id);
      }
      return end && reaction.end?.ok !== false ? { ...reaction, end } : reaction;
    },
  };
}
