import { setTimeout as delay } from "node:timers/promises";
import { z } from "zod";
import { listProcesses } from "../../../core/host/processes/index.ts";
import { type ProcessRef, readStarted, type StartRecord } from "../../../core/host/processes/records.ts";
import { handleStateOf, PROCESS_STATUSES, type ProcessState, stopCommand } from "../../../core/host/processes/state.ts";
import { oneLine } from "../../../core/text.ts";
import { builtIn, type CallContext, type Tool, ToolError, type Unknowns } from "../../engine/tool.ts";
import type { Conduct } from "../../engine/conduct.ts";
import { rehearseCommand } from "./conduct.ts";
import { showingTail } from "./live-tail.ts";
import { type CommandResult, commandResult, displayResult, earlierResult, readOn, warnOfCut } from "./result.ts";
import { waitForEnd } from "./waiting.ts";

/** How long a stop waits for the supervisor to record the end. */
const STOP_MS = 5000;
const GUEST_CHECK_MS = 2000;

const handle = z.strictObject({ process_id: z.string() });

const looksAtProcesses = (): Conduct => ({ kind: "opaque-read" });

// Reading output moves a cursor, so a retry must not read again. It gives what the first attempt noted in its claim.
const reading = {
  output: commandResult,
  recovery: "reconcile",
  summarize: ({ process_id }: { process_id: string }): string => process_id,
  display: displayResult,
  conduct: looksAtProcesses,
  rehearse: (_args: unknown, _session: unknown, unknown: Unknowns): CommandResult => rehearseCommand(false, unknown),
  warn: warnOfCut,
} as const;

function find(id: string, { folder }: CallContext): { ref: ProcessRef; start: StartRecord } {
  const ref = { sessionFolder: folder, id };
  const start = /^[0-9a-f]{12}$/.test(id) ? readStarted(ref) : undefined;
  if (start) return { ref, start };
  throw new ToolError(`This session has no process "${oneLine(id, 40)}". Call process.list for the ids.`);
}

async function isListedAsRunning(id: string, { folder, env }: CallContext): Promise<boolean> {
  return (await listProcesses(folder, env)).some((each) => each.id === id && each.status === "running");
}

async function readAfter(waitMs: number, id: string, call: CallContext): Promise<CommandResult> {
  const { ref, start } = find(id, call);
  const earlier = earlierResult(ref, call.claim);
  if (earlier) return earlier;
  const until = Date.now() + waitMs;
  const state = await showingTail(ref, call, async () => {
    const recorded = await waitForEnd(ref, start, handleStateOf, until, call);
    // Without its supervisor, only its guest can tell whether a command is left.
    while (recorded.status === "lost" && !start.leader && (await isListedAsRunning(id, call))) {
      if (Date.now() >= until) return { status: "running" } as ProcessState;
      await delay(Math.min(GUEST_CHECK_MS, until - Date.now()), undefined, { signal: call.signal });
    }
    return recorded;
  });
  // A command that ended within its `shell` call has no cursor. That call returned its output up to the exit.
  return readOn(ref, state, call.claim, state.exit?.written);
}

export const processTools: Tool[] = [
  builtIn({
    ...reading,
    name: "process.status",
    description: "A process's status and its output since the last read.",
    brief: { note: "new output" },
    input: handle,
    effects: ["read"],
    run: ({ process_id }, call) => readAfter(0, process_id, call),
  }),
  builtIn({
    ...reading,
    name: "process.wait",
    description: 'Wait for a process to end, or until timeout, which gives status "running".',
    brief: {},
    input: handle.extend({ timeout: z.number().nonnegative().describe("seconds").optional() }),
    effects: ["read"],
    timeoutMs: 0,
    run: ({ process_id, timeout = Infinity }, call) => readAfter(timeout * 1000, process_id, call),
  }),
  builtIn({
    ...reading,
    name: "process.stop",
    description: "Stop a process and its children.",
    brief: {},
    input: handle,
    // It can only end what this session was allowed to start.
    effects: [],
    async run({ process_id }, call) {
      const { ref, start } = find(process_id, call);
      await stopCommand(ref, start, "stopped", call.env);
      return readAfter(STOP_MS, process_id, call);
    },
  }),
  builtIn({
    name: "process.list",
    description: "This session's processes, with the URLs they listen on.",
    brief: { omit: ["exit_code"] },
    input: z.strictObject({}),
    output: z.array(
      z.object({
        process_id: z.string(),
        command: z.string(),
        status: z.enum(PROCESS_STATUSES),
        exit_code: z.number().nullable(),
        urls: z.array(z.string()),
      }),
    ),
    effects: ["read"],
    recovery: "repeat",
    conduct: looksAtProcesses,
    run: async (_, { folder, env }) =>
      (await listProcesses(folder, env)).map(({ id, exitCode, ...rest }) => ({
        process_id: id,
        exit_code: exitCode,
        ...rest,
      })),
  }),
];
