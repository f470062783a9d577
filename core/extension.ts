import type { SessionInfo, ToolDefinition, ToolSchema } from "./define-tool.ts";
import type { JsonObject } from "./json.ts";
import type { StopState } from "./session.ts";
import type { Effect, Outcome } from "./tools.ts";
import type { Message } from "./transcript.ts";
import type { Tokens } from "./usage.ts";

type Awaitable<Value> = Value | Promise<Value>;

/** What each hook is told. It gets a copy, so changing it changes nothing. */
export interface HookEvents {
  session_start: object;
  /** The session's workflow ends. A later prompt can still revive the session. */
  session_end: object;
  turn_start: { turn: number };
  turn_end: { turn: number; state: StopState; text: string };
  before_model: { provider: string; model: string; messages: readonly Message[] };
  after_model: { provider: string; model: string; text: string; tokens: Tokens };
  before_tool: { id: string; name: string; arguments: JsonObject; effects: Effect[] };
  after_tool: { id: string; name: string; arguments: JsonObject; outcome: Outcome };
}

export type HookName = keyof HookEvents;

/** Only what `before_tool` returns counts: `{ block: reason }` refuses the call, and so does a throw. */
type HookHandler<Name extends HookName> = (
  event: HookEvents[Name] & { type: Name },
  session: SessionInfo,
) => Name extends "before_tool" ? Awaitable<{ block: string } | undefined | void> : unknown;

export interface CommandDefinition {
  /** Without the slash. */
  name: string;
  description: string;
  /** It changes nothing, so the model may run it too. Default: false. */
  readOnly?: boolean;
  /** Gives text to show, or a prompt to send. */
  run(argument: string, session: SessionInfo): Awaitable<string | { prompt: string }>;
}

/** What an extension's `register` is given. It works until `register` has returned. */
export interface ExtensionApi {
  addTool<Input extends ToolSchema = JsonObject, Output extends ToolSchema = JsonObject>(
    tool: ToolDefinition<Input, Output>,
  ): void;
  addCommand(command: CommandDefinition): void;
  /** Text for the system prompt. A function is called at the start of each turn. */
  addInstructions(text: string | ((session: SessionInfo) => Awaitable<string | undefined>)): void;
  /** A handler gets ten seconds, unless `timeoutMs` says otherwise. */
  on<Name extends HookName>(name: Name, handler: HookHandler<Name>, options?: { timeoutMs?: number }): void;
}

export type Register = (api: ExtensionApi) => unknown;
