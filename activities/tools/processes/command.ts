import { createHash } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { createExclusively, type ProcessRef, readStart } from "../../../core/host/processes/records.ts";
import { findProgram } from "../../../core/host/processes/programs.ts";
import { ID_VARIABLE, stateOf, stopCommand } from "../../../core/host/processes/state.ts";
import { realPath } from "../../../core/host/files/real-path.ts";
import { makePrivateFolder } from "../../../core/host/paths.ts";
import { type CallContext, type SessionContext, ToolError, TransientError } from "../../engine/tool.ts";
import { lookAlikeHint } from "../files/look-alikes.ts";
import { absolute } from "../files/paths.ts";
import { confine } from "./confinement/index.ts";
import { commandEnvironment } from "./environment.ts";
import { checkFailure, outcomeUnknown, stillRunning } from "./failures.ts";
import { showingTail } from "./live-tail.ts";
import { watchPipelines } from "./pipelines.ts";
import { type CommandResult, earlierResult, keepAsHandle, readOn, resultSoFar } from "./result.ts";
import { launchUnderSupervisor } from "./supervisor/link.ts";
import type { Launch } from "./supervisor/protocol.ts";
import { before, waitForEnd } from "./waiting.ts";

export interface Command {
  /** What people and policy see. */
  text: string;
  /** What the shell runs, where that is `text` with its values moved into `variables`. */
  script?: string;
  variables?: Record<string, string>;
  /** From the workspace. */
  cwd?: string;
  timeoutSeconds?: number;
  background?: boolean;
  /** Whether anything but exit code 0 is an error, also early in a pipeline. */
  check?: boolean;
}

type Call = Omit<CallContext, "ask">;

/** Linux limits one argument to 128 KiB. */
const MAX_COMMAND_BYTES = 128_000;
const MAX_TIMEOUT_DAYS = 24;

/** Runs a call's command, or takes up the one that an earlier attempt started. */
export async function runCommand(command: Command, call: Call): Promise<CommandResult> {
  const ref = refOf(call);
  const result = (command.background && earlierResult(ref, call.claim)) || (await resultOf(ref, command, call));
  if (command.check && result.status !== "running" && result.exit_code !== 0) throw checkFailure(result);
  return result;
}

async function resultOf(ref: ProcessRef, command: Command, call: Call): Promise<CommandResult> {
  const ended = readStart(ref) ? undefined : (await start(ref, command, call)).ended;
  const record = readStart(ref);
  if (!record || "fenced" in record) throw new ToolError("The call was interrupted before its command started.");
  const until = record.startedAt + patienceMs(command, call);
  const state = await showingTail(ref, call, async () => {
    if (ended) await before(Math.min(until, record.deadline ?? until), ended, call.signal);
    return waitForEnd(ref, record, stateOf, until, call.signal);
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
  if (!readStart(ref)) createExclusively(ref, { fenced: true });
  const record = readStart(ref);
  if (!record || "fenced" in record) return undefined;

  const state = stateOf(ref, record);
  if (state.status === "exited" || state.status === "timed_out") {
    const value = resultSoFar(ref, state);
    return command.check && value.exit_code !== 0 ? undefined : { value };
  }
  await stopCommand(ref, record, "stopped");
  return undefined;
}

export function folderOf({ cwd }: Command, session: SessionContext): string {
  return cwd === undefined ? session.workspace : realPath(absolute(cwd, session));
}

function refOf({ folder, callId }: Call): ProcessRef {
  return { sessionFolder: folder, id: createHash("sha256").update(callId).digest("hex").slice(0, 12) };
}

async function start(ref: ProcessRef, command: Command, call: Call): Promise<{ ended?: Promise<void> }> {
  const launch = await prepare(ref, command, call);
  call.signal.throwIfAborted();
  const launched = await before(Infinity, launchUnderSupervisor(launch), call.signal);
  if (launched && "reason" in launched && !readStart(ref)) {
    throw new TransientError(`The command was not started: ${launched.reason}.`, {
      beforeEffect: launched.kind === "failed",
    });
  }
  return { ended: launched?.ended };
}

async function prepare(ref: ProcessRef, command: Command, call: Call): Promise<Launch> {
  const { text, script = text, variables = {}, timeoutSeconds } = command;
  const timeoutMs = timeoutSeconds && timeoutSeconds * 1000;
  makePrivateFolder(call.scratch);
  const cwd = folderOf(command, call);
  for (const part of [script, ...Object.values(variables)]) {
    if (part.includes("\0")) throw new ToolError("A command cannot hold a NUL character. Pass such data in a file.");
    if (Buffer.byteLength(part) > MAX_COMMAND_BYTES) {
      throw new ToolError(`The command is over the limit of ${MAX_COMMAND_BYTES} bytes. Put the long part in a file.`);
    }
  }
  if (timeoutMs !== undefined && timeoutMs > MAX_TIMEOUT_DAYS * 86_400_000) {
    throw new ToolError(`The timeout is over the limit of ${MAX_TIMEOUT_DAYS} days. Leave it out to have none.`);
  }
  if (!existsSync(cwd) || !statSync(cwd).isDirectory()) {
    const hint = lookAlikeHint(cwd, call);
    throw new ToolError(
      `There is no folder ${cwd} to run the command in. Create it, or name another.${hint}`,
      "ENOENT",
    );
  }
  const bash = findProgram("bash", { PATH: `${call.env.PATH ?? ""}:/bin` });
  const watched = bash && command.check && script.includes("|") ? watchPipelines(script) : undefined;
  const env = { ...commandEnvironment(call), ...variables, ...watched?.variables, PWD: cwd, [ID_VARIABLE]: ref.id };
  const plain = [bash ?? "/bin/sh", "-c", "--", watched?.script ?? script];
  const argv = call.settings.sandbox.enabled ? await confine({ argv: plain, cwd, env }, call) : plain;
  return { ref, command: text, argv, cwd, env, timeoutMs };
}
