import type { ErrorInfo } from "./errors.ts";
import type { Json, JsonSchema } from "./json.ts";

export type Effect = "read" | "write" | "execute" | "network";

/**
 * What a retry does when an earlier attempt may have acted: run again (`repeat`), finish the same effect or find it
 * done (`reconcile`), or report `OutcomeUnknown` (`unknown`).
 */
export type Recovery = "repeat" | "reconcile" | "unknown";

/** Who may call a tool: the model (`direct`), scripts (`nested`) or `both`. */
export type Exposure = "direct" | "nested" | "both";

/** What scripts and the type check know of a tool. */
export interface FunctionDeclaration {
  /** Original names, outermost first: `["read_file"]`, `["process", "wait"]`, `["mcp", "my-server", "get-sum"]`. */
  path: string[];
  description: string;
  input: JsonSchema;
  /** Without it the result is `any`. */
  output?: JsonSchema;
  /** The shape that earlier results had. It is shown as a hint and never rejects a script. */
  learnedOutput?: JsonSchema;
  /** Each language wraps it in a function of its own (`sleep(ms)`, `store(key, value)`), so it gets no stub. */
  intrinsic?: boolean;
}

/** What the prompt shows of a built-in function in place of its stub, beside the names in its schemas. */
export interface Brief {
  /** What its names do not tell, and a script could get wrong with no error. */
  note?: string;
  /** Optional arguments, and keys of its result, that few scripts need. */
  omit?: string[];
}

export interface ToolDeclaration extends FunctionDeclaration {
  /** Where it comes from, for listings: `built-in`, `mcp:github`, `manifest:tools.yaml`, `extension:jira`. */
  source: string;
  /** Empty for a pure function, which policy always allows unless a rule names it. */
  effects: Effect[];
  recovery: Recovery;
  /** The limit for one attempt. 0 leaves the limit to the tool. */
  timeoutMs: number;
  /** How many times a transient fault is tried. */
  attempts: number;
  exposure: Exposure;
  /** Local, quick and free of effects, so by default it runs inside the script's own activity. */
  inline?: boolean;
  /** One line for the system prompt. */
  promptSnippet?: string;
  guidelines?: string[];
}

/** The name that events, rules and journals know a tool by. */
export function toolName(tool: Pick<FunctionDeclaration, "path">): string {
  return tool.path.join(".");
}

/** What a call touches, for policy to judge. Paths are absolute, with symbolic links resolved. */
export type Subject =
  /** `deep`: the path is a folder, and the call reaches what is below it. */
  | { kind: "path"; path: string; access: "read" | "write"; deep?: boolean }
  | { kind: "command"; command: string; sandboxed: boolean }
  /** `own`: one of the session's own processes listens there. */
  | { kind: "host"; host: string; own?: boolean };

export type Outcome = { ok: true; value: Json } | { ok: false; error: ErrorInfo };

export function failure(name: string, message: string): Outcome {
  return { ok: false, error: { name, message } };
}

/** Stands for bytes in the store, so that scripts can pass images around without holding them. */
export type MediaHandle = { media: string; mime_type: string; bytes: number };

export type Question = {
  message: string;
  /** The form that an answer must fit. Without it the answer is text. */
  schema?: JsonSchema;
  /** A page for the person to visit before answering. */
  url?: string;
};
