import { preventStart, type ProcessRef, readStart, readStarted } from "../../../core/host/processes/records.ts";
import { stateOf, stopCommand } from "../../../core/host/processes/state.ts";
import { hashOf } from "../../../core/host/store/records.ts";
import { type CallContext, ToolError } from "../../engine/tool.ts";
import { checkFailure, outcomeUnknown, stillRunning } from "./failures.ts";
import { type Command, launchCommand } from "./launch.ts";
import { showingTail } from "./live-tail.ts";
import { type CommandResult, earlierResult, keepAsHandle, readOn, resultSoFar } from "./result.ts";
import { before, waitForEnd } from "./waiting.ts";

type Call = Omit<CallContext, "ask">;

/** Runs a call's command, or takes up the one that an earlier attempt started. */
export async function runCommand(command: Command, call: Call): Promise<CommandResult> {
  const ref = refOf(call);
  const result = (command.background && earlierResult(ref, call.claim)) || (await resultOf(ref, command, call));
  if (command.check && result.status !== "running" && result.exit_code !== 0) throw checkFailure(result);
  return result;
}

async function resultOf(ref: ProcessRef, command: Command, call: Call): Promise<CommandResult> {
  const ended = readStart(ref) ? undefined : (await launchCommand(ref, command, call)).ended;
  const record = readStarted(ref);
  if (!record) throw new ToolError("The call was interrupted before its command started.");
  const until = record.startedAt + patienceMs(command, call);
  const state = await showingTail(ref, call, async () => {
    if (ended) await before(Math.min(until, record.deadline ?? until), ended, call.signal);
    return waitForEnd(ref, record, stateOf, until, call);
  });

  if (state.status === "lost") throw outcomeUnknown(record);
  if (command.background) return readOn(ref, state, call.claim);
  if (state.status !== "running") return resultSoFar(ref, state);
  keepAsHandle(ref);
  throw stillRunning(resultSoFar(ref, state), call.settings.foreground_seconds);
}

/** How long after a command's start its call stops waiting for it. */
function patienceMs({ background, check, timeoutSeconds }: Command, { settings }: Call): number {
  if (background) return -Infinity;
  return check || timeoutSeconds !== undefined ? Infinity : settings.foreground_seconds * 1000;
}

/** Stops a call's command, or keeps it from ever starting. Gives the result if the call had already finished. */
export async function interruptCommand(command: Command, call: Call): Promise<{ value: CommandResult } | undefined> {
  const ref = refOf(call);
  const record = preventStart(ref);
  if (!record) return undefined;

  const state = stateOf(ref, record);
  if (state.status === "exited" || state.status === "timed_out") {
    const value = resultSoFar(ref, state);
    return command.check && value.exit_code !== 0 ? undefined : { value };
  }
  await stopCommand(ref, record, "stopped", call.env);
  return undefined;
}

export function refOf({ folder, callId }: Call): ProcessRef {
  return { sessionFolder: folder, id: hashOf(callId).slice(0, 12) };
}
