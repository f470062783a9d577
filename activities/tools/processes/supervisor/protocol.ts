import type { Environment } from "../../../../core/host/paths.ts";
import type { ProcessRef } from "../../../../core/host/processes/records.ts";

/** What a worker asks of its supervisor. It travels over their private channel, so `env` never touches the disk. */
export type Launch = {
  ref: ProcessRef;
  /** As people see it. */
  command: string;
  timeoutMs?: number;
  /** As the start record has it. */
  sandbox?: string;
} & (LocalProgram | GuestScript);

export type LocalProgram = { argv: string[]; cwd: string; env: Record<string, string> };

/** `env` is for the sandbox's provider. The command's own variables are in `script`. */
export type GuestScript = { script: string; env: Environment };

/** `taken`: another attempt or a cancel came first. `failed`: nothing ran. `unanswered`: the command may have started. */
export type Answer = { kind: "started" | "taken" } | { kind: "failed" | "unanswered"; reason: string };

export type Request = { serial: number; launch: Launch };

/** Each request gets one answer, and one that `started` a command later gets `ended`. */
export type Report = { serial: number } & (Answer | { kind: "ended" });
