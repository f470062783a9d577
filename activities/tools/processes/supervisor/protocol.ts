import type { ProcessRef } from "../../../../core/host/processes/records.ts";

/** What a worker asks of its supervisor. It travels over their private channel, so `env` never touches the disk. */
export type Launch = {
  ref: ProcessRef;
  /** As people see it. */
  command: string;
  argv: string[];
  cwd: string;
  env: Record<string, string>;
  timeoutMs?: number;
};

/** `taken`: another attempt or a cancel came first. `failed`: nothing ran. `unanswered`: the command may have started. */
export type Answer = { kind: "started" | "taken" } | { kind: "failed" | "unanswered"; reason: string };

export type Request = { serial: number; launch: Launch };

/** Each request gets one answer, and one that `started` a command later gets `ended`. */
export type Report = { serial: number } & (Answer | { kind: "ended" });
