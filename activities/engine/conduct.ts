import type { ErrorInfo } from "../../core/errors.ts";
import type { Json } from "../../core/json.ts";
import type { Effect, Recovery } from "../../core/tools.ts";

/** What it means to make a call again. The ledger and the walk go by this. */
export interface Conduct {
  kind:
    /** Reads this machine, quickly. A walk makes it. */
    | "local-read"
    /** Reads a service. A walk makes it only if it is firm and needs no approval. */
    | "remote-read"
    /** Reads in a way that a walk never does, as the command `ls` does. */
    | "opaque-read"
    /** Waits for a timer or an answer. */
    | "wait"
    /** A build, a test or the like, which an amend runs again. */
    | "rerun"
    /** An effect that does no harm twice, such as writing a whole file. */
    | "harmless"
    /** An effect that does harm twice, and that other arguments could disguise. */
    | "harmful"
    /** An effect that does harm twice, and that only the same arguments repeat. */
    | "command";
  /** Absolute paths of all that it reads or changes, if they are known. */
  files?: string[];
  /** How much of each file's content it changes. */
  alters?: "whole" | "part";
  /** Set if it acts on this host, and on no file. */
  host?: string;
  /** For a tool that returns its failures as results. */
  judge?(value: Json): { state: "failed" | "uncertain"; cause: string } | undefined;
}

/** The code of a `ToolError` for a call that ran, and whose result cannot be used. An amend does not make it again. */
export const BAD_RESULT = "BAD_RESULT";

const UNCERTAIN = new Set(["OutcomeUnknown", "Interrupted", "TimeoutError", "ResultTooLarge", "StillRunning"]);

export function isServerFault({ code }: ErrorInfo): boolean {
  return typeof code === "number" && code >= 500 && code < 600;
}

/** Whether a call that ended with this error may have taken effect all the same. */
export function leavesDoubt(error: ErrorInfo): boolean {
  return UNCERTAIN.has(error.name) || error.code === BAD_RESULT || isServerFault(error);
}

export function isRead({ kind }: Conduct): boolean {
  return kind.endsWith("-read");
}

/** Whether it leaves something behind that an amend must not do again. */
export function isLasting(conduct: Conduct): boolean {
  return conduct.kind === "harmless" || harmsTwice(conduct);
}

export function harmsTwice({ kind }: Conduct): boolean {
  return kind === "harmful" || kind === "command";
}

/** For a tool that says nothing more than its declaration does. */
export function conductOfDeclared({ effects, recovery }: { effects: Effect[]; recovery: Recovery }): Conduct {
  if (recovery !== "repeat") return { kind: "harmful" };
  if (effects.includes("write") || effects.includes("execute")) return { kind: "harmless" };
  // A tool that declares only the network may be an idempotent effect, which a walk must not have.
  return { kind: effects.length === 0 || effects.includes("read") ? "remote-read" : "opaque-read" };
}
