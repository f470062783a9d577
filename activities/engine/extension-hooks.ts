import { messageOf } from "../../core/errors.ts";
import type { Json } from "../../core/json.ts";
import type { StopState } from "../../core/session.ts";
import type { Effect, Outcome } from "../../core/tools.ts";
import type { Message } from "../../core/transcript.ts";
import type { Tokens } from "../../core/usage.ts";

interface HookedCall {
  id: string;
  name: string;
  arguments: Json;
}

type HookEvent =
  | { type: "session_start" }
  | { type: "session_end" }
  | { type: "turn_start"; turn: number }
  | { type: "turn_end"; turn: number; state: StopState; text: string }
  | { type: "before_model"; provider: string; model: string; messages: readonly Message[] }
  | { type: "after_model"; provider: string; model: string; text: string; tokens: Tokens }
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
