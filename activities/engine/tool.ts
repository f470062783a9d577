import { z } from "zod";
import type { ShortDiff } from "../../core/events.ts";
import type { Logger } from "../../core/host/logger.ts";
import type { Environment } from "../../core/host/paths.ts";
import type { Json, JsonObject } from "../../core/json.ts";
import type { PreviewLanguage } from "../../core/plan.ts";
import type { Identity } from "../../core/session.ts";
import type { Settings } from "../../core/settings/index.ts";
import type { CommandInfo, CommandReply } from "../../core/slash.ts";
import type {
  Brief,
  Effect,
  FunctionDeclaration,
  MediaHandle,
  Question,
  Recovery,
  Subject,
  ToolDeclaration,
} from "../../core/tools.ts";
import type { Hook } from "./extension-hooks.ts";
import type { Conduct } from "./conduct.ts";

/** What a tool knows of its session. */
export interface SessionContext extends Identity {
  sessionId: string;
  /** The session that a person started: this one, unless it is a subagent. */
  rootId: string;
  /** Absolute, with symbolic links resolved. */
  workspace: string;
  home: string;
  /** The session's own folder under `home`. It may not exist yet. */
  folder: string;
  /** For files that belong in no workspace. Subagents share their root's. It may not exist yet. */
  scratch: string;
  /** Folders outside the workspace that tools may read, such as those of skills. */
  readable?: string[];
  settings: Settings;
  /** The environment of the command that started the turn, keys included, with the session's own variables on top. */
  env: Environment;
  /** The values of the session's secrets, which no error may quote. */
  secretValues?: readonly string[];
  /** Rules that a person added by answering "always". */
  rules: string[];
  log: Logger;
  /** Set in a walk. Whatever reads a file looks here first. */
  overlay?: Overlay;
}

/** The file changes that a walk has pretended to make, by absolute path. */
export type Overlay = Map<
  string,
  { kind: "file"; pieces: Buffer[] } | { kind: "folder" } | { kind: "removed" } | { kind: "moved"; from: string }
>;

/** Stand-ins for what a walk cannot know. */
export interface Unknowns {
  text(name: string): string;
  /** Text that the script may parse. If it does, this is JSON with the members that it reads. */
  json(name: string): string;
}

/** What a reconcilable tool writes down before it acts, so that a retry can tell what happened. */
export interface Claim {
  /** As an earlier attempt, or `update`, left it. */
  readonly note: Json | undefined;
  /** Durably replaces the note. Throws, ending this attempt, if another attempt changed it or the call is settled. */
  update(note: Json): Promise<void>;
}

export interface CallContext extends SessionContext {
  /** The same on every attempt, unique across sessions, and made of `[A-Za-z0-9_.-]`: an idempotency key. */
  callId: string;
  /** Whether an earlier attempt may have acted. */
  recovering: boolean;
  /**
   * Aborts when this attempt is to stop waiting: on a cancel, but also at the time limit or when the worker shuts down.
   * So it must not end an effect that a retry can reattach to; `Tool.interrupt` does that.
   */
  signal: AbortSignal;
  claim: Claim;
  saveMedia(bytes: Uint8Array, mediaType: string): Promise<MediaHandle>;
  /** Asks the session's user, and waits. Undefined if they decline. */
  ask(question: Question): Promise<Json | undefined>;
  /** What the session's scripts can call. A call with no claim is not told. */
  functions?: FunctionDeclaration[];
  /** Shows people the latest output of a call that still runs. It never fails. */
  showOutput?(text: string): Promise<void>;
  /** Shows people, with the call's result, how it changed a file. */
  showDiff?(diff: ShortDiff | undefined): void;
}

/** What one call would do, where that depends on its arguments. */
export interface Inspection {
  subjects?: Subject[];
  /** It works on something in the session's own folder, which no subject names. */
  usesFolder?: boolean;
  effects?: Effect[];
  recovery?: Recovery;
  /** The tool's own word, in place of what its effects would mean. */
  needsApproval?: boolean;
  key?: BusinessKey;
}

export interface BusinessKey {
  text: string;
  /** With defaults filled in, so that spelling one out makes no other call. */
  args: Json;
}

/** Tools with the same `scope` share these limits. */
export interface CallLimits {
  scope: string;
  concurrency?: number;
  rateLimit?: { calls: number; seconds: number };
}

/** Every method gets arguments that passed `input`. A thrown error becomes the call's failure, but see `TransientError`. */
export interface Tool<Args = JsonObject> extends ToolDeclaration {
  /** Off unless the setting `tools` names it. `for-planner` tools are also on when no real model is in use. */
  optional?: true | "for-planner";
  /** Callable, but left out of the model's prompt. */
  unlisted?: boolean;
  /** With it, the prompt gives the function one line, and `search_tools` gives its stub. */
  brief?: Brief;
  /** Only the engine calls it. It is in no prompt, surface or listing. */
  internal?: true;
  /** `--yes` does not approve its calls ahead of time. */
  asksDespiteYes?: true;
  /** Its result may hold media handles, for a script to attach (`handles`), or is one that the model sees at once (`shown`). */
  media?: "handles" | "shown";
  limits?: CallLimits;
  run(args: Args, call: CallContext): Promise<Json> | Json;
  inspect?(args: Args, session: SessionContext): Promise<Inspection> | Inspection;
  /** The call's main argument, for one-line displays: `npm test`. */
  summarize?(args: Args): string;
  /** What a person should see before approving: a command or a unified diff. */
  preview?(args: Args, session: SessionContext): Promise<string> | string;
  previewLanguage?: PreviewLanguage;
  /** For a file change: a digest of the content that its diff is made from. An approval ends when that changes. */
  contentBefore?(args: Args, session: SessionContext): string | undefined;
  /** Stands for what the tool does besides what it declares, such as its code. An approval ends when that changes. */
  revision?: string;
  /** Without it, the tool's `effects` and `recovery` decide. It must be quick, and can get arguments that do not fit. */
  conduct?(args: Args, session: SessionContext): Conduct;
  /** In a walk: the result of a success, with file changes made in the overlay. Without it, one that fits `output`. */
  rehearse?(args: Args, session: SessionContext & { overlay: Overlay }, unknown: Unknowns): Json;
  /** The result as text, when the model calls the tool directly. Without it, JSON. */
  display?(value: Json, args: Args): string;
  /** What the model must be told of a result even if its script does not look, such as that it was cut. */
  warn?(value: Json, args: Args): string | undefined;
  /**
   * Ends a claimed call for good after a user's cancel, so that no attempt still alive can act later. Returns the
   * result if the call turns out to have finished.
   */
  interrupt?(args: Args, call: Omit<CallContext, "ask">): Promise<{ value: Json } | undefined>;
}

/** A mistake that the script's author can fix. The message names the cause and the next step. */
export class ToolError extends Error {
  override name = "ToolError";
  readonly code: string | number | undefined;
  /** See `ErrorInfo.body`. Its secrets must be cut out already. */
  body?: Json;

  constructor(message: string, code?: string | number) {
    super(message);
    this.code = code;
  }
}

/** For a call that may or may not have taken effect. Nothing repeats it until a person has said which. */
export class OutcomeUnknown extends ToolError {
  override name = "OutcomeUnknown";
}

export { BAD_RESULT } from "./conduct.ts";
export { TransientError } from "../../core/define-tool.ts";

/** A slash command that runs on the session's host. It gives text to show, or a prompt to send. */
export interface SlashCommand extends CommandInfo {
  run(argument: string): Promise<CommandReply>;
}

export interface Offer {
  tools: Tool[];
  /** Tools or servers that are not there, and what would bring them. */
  missing?: { name: string; reason: string; broken?: boolean }[];
  hooks?: Hook[];
  /** Text for the system prompt. */
  instructions?: string[];
  /** Asked only when someone lists or runs a command. */
  commands?(): Promise<SlashCommand[]> | SlashCommand[];
  /** See `SessionContext.readable`. */
  readable?: string[];
}

/** Offers tools to sessions. One instance serves a whole worker. */
export interface ToolSource {
  /** Called at each turn's start and after a restart. It reports a broken part in `missing` rather than throwing. */
  offer(session: SessionContext): Promise<Offer> | Offer;
  /** Lines for the end of a script's result and for a compacted conversation, such as the processes still running. */
  remarks?(session: SessionContext): Promise<string[]>;
  close?(): Promise<void>;
}

type Defaulted = "source" | "timeoutMs" | "attempts" | "exposure";

export type BuiltInSpec<Input extends z.ZodType> = Omit<Tool<z.input<Input>>, "path" | "input" | "output" | Defaulted> &
  Partial<Pick<Tool, Defaulted>> & { name: string; input: Input; output?: z.ZodType };

/** Declares a built-in tool. `input` only gives the JSON Schema and the type, so a zod default or transform has no effect. */
export function builtIn<Input extends z.ZodType>({ name, input, output, ...rest }: BuiltInSpec<Input>): Tool {
  const tool: Tool<z.input<Input>> = {
    path: name.split("."),
    source: "built-in",
    timeoutMs: 60_000,
    attempts: 3,
    exposure: "nested",
    input: toJsonSchema(input, "input"),
    ...(output ? { output: toJsonSchema(output, "output") } : {}),
    ...rest,
  };
  return tool as Tool;
}

export function toJsonSchema(schema: z.ZodType, io: "input" | "output"): JsonObject {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, {
    io,
    target: "draft-7",
    unrepresentable: "any",
    // zod bounds every integer by the safe range, which would only cost tokens.
    override({ jsonSchema }): void {
      if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
      if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    },
  });
  return rest as JsonObject;
}
