// The process of a CPython script: a supervised command with a channel.
import {
  preventStart,
  type ProcessRef,
  readStart,
  readStarted,
  type StartRecord,
} from "../../../core/host/processes/records.ts";
import { outsideWorkspace } from "../../../core/host/processes/programs.ts";
import { stateOf, stopCommand } from "../../../core/host/processes/state.ts";
import { type Channel, channelOf } from "../../../core/host/sandboxes/channel.ts";
import { openSandbox, readSandboxRecord } from "../../../core/host/sandboxes/index.ts";
import type { StartArguments } from "../../../sandbox/cpython/protocol.ts";
import { type CallContext, type SessionContext, ToolError } from "../../engine/tool.ts";
import { refOf } from "../processes/command.ts";
import { launchCommand } from "../processes/launch.ts";
import { awakeSandbox } from "../processes/session-sandbox.ts";
import { CHANNEL_VARIABLE, LAUNCHER, MAIN, RUNTIME } from "./python.ts";

/** What policy and the list of processes see. */
export const COMMAND = "python3 script.py";

/** Starts the process, or finds that an earlier attempt has. Returns its id. */
export async function startProcess({ code, input = null }: StartArguments, call: CallContext): Promise<string> {
  const ref = refOf(call);
  if (!readStart(ref)) {
    const { toolsModule } = await import("../../../sandbox/cpython/module.ts");
    const files = {
      "script.py": code,
      "modules/tools.py": toolsModule(call.functions ?? []),
      "modules/_perdure.py": RUNTIME,
    };
    const channel = channelOf(ref, call.settings.sandbox.enabled ? await awakeSandbox(call) : undefined);
    await channel.write("main", Buffer.from(MAIN));
    await channel.write("program", Buffer.from(JSON.stringify({ files, input })));
    const variables = { [CHANNEL_VARIABLE]: channel.prefix };
    await launchCommand(ref, { text: COMMAND, script: LAUNCHER, variables, ownFolder: channel.folder }, call);
  }
  if (!readStarted(ref)) throw new ToolError("The script was interrupted before its process started.");
  return ref.id;
}

/** It wakes no sandbox: the process did not outlive one that has stopped. */
export async function channelTo(
  ref: ProcessRef,
  start: StartRecord | undefined,
  session: SessionContext,
): Promise<Channel> {
  const record = start?.sandbox === undefined ? undefined : readSandboxRecord(start.sandbox);
  const env = outsideWorkspace(session.env, session.workspace);
  return channelOf(ref, record && { record, sandbox: await openSandbox(record, env) });
}

/** Stops the process, or keeps it from ever starting, and closes its channel. After an exit, a server that it left runs on. */
export async function endProcess(call: Omit<CallContext, "ask">): Promise<undefined> {
  const ref = refOf(call);
  const start = preventStart(ref);
  if (start && stateOf(ref, start).status !== "exited") await stopCommand(ref, start, "stopped", call.env);
  await (await channelTo(ref, start, call)).close();
}
