import { messageOf } from "../../core/errors.ts";
import type { HookEvents, HookName } from "../../core/extension.ts";
import type { Json } from "../../core/json.ts";
import type { Effect, Outcome } from "../../core/tools.ts";

interface HookedCall {
  id: string;
  name: string;
  arguments: Json;
}

type Notice = Exclude<HookName, "before_tool" | "after_tool">;

type HookEvent =
  | { [Name in Notice]: HookEvents[Name] & { type: Name } }[Notice]
  | ({ type: "after_tool"; outcome: Outcome } & HookedCall);

/** Runs inside activities, for one session. Replay never reaches it; the retry of an uncommitted step can. */
export interface Hook {
  name: string;
  notify?(event: HookEvent): Promise<void>;
  /** Returns the reason to block a call, if there is one. */
  guard?(call: HookedCall & { effects: Effect[] }): Promise<string | undefined>;
}

export class Hooks {
  readonly #hooks: readonly Hook[];
  readonly #onFault: (hook: string, error: unknown) => void;

  constructor(hooks: readonly Hook[], onFault: (hook: string, error: unknown) => void) {
    this.#hooks = hooks;
    this.#onFault = onFault;
  }

  get any(): boolean {
    return this.#hooks.length > 0;
  }

  async notify(event: HookEvent): Promise<void> {
    for (const hook of this.#hooks)
      await hook.notify?.(event).catch((error: unknown) => this.#onFault(hook.name, error));
  }

  /** A guard that throws blocks the call. */
  async guard(call: HookedCall & { effects: Effect[] }): Promise<string | undefined> {
    for (const hook of this.#hooks) {
      const reason = await hook.guard?.(call).catch(messageOf);
      if (reason !== undefined) return `blocked by ${hook.name}: ${reason}`;
    }
    return undefined;
  }
}
