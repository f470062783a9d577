import { isFolder } from "../../../core/host/files/look.ts";
import { realPath } from "../../../core/host/files/real-path.ts";
import { makePrivateFolder } from "../../../core/host/paths.ts";
import { findProgram } from "../../../core/host/processes/programs.ts";
import { type ProcessRef, readStart } from "../../../core/host/processes/records.ts";
import { ID_VARIABLE } from "../../../core/host/processes/state.ts";
import type { SessionSandbox } from "../../../core/host/sandboxes/contract.ts";
import { commandScript } from "../../../core/host/sandboxes/guest/commands.ts";
import { quote } from "../../../core/host/sandboxes/shell.ts";
import { type SessionContext, ToolError, TransientError } from "../../engine/tool.ts";
import { untilAborted } from "../../engine/until-aborted.ts";
import { lookAlikeHint } from "../files/look-alikes.ts";
import { absolute } from "../files/paths.ts";
import { commandEnvironment } from "./environment.ts";
import { watchPipelines } from "./pipelines.ts";
import { awakeSandbox, writableFolder } from "./session-sandbox.ts";
import { launchUnderSupervisor } from "./supervisor/link.ts";
import type { Launch } from "./supervisor/protocol.ts";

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
  /** A folder of this machine that the OS sandbox opens to this command alone: its channel's. */
  ownFolder?: string;
}

type Caller = SessionContext & { signal: AbortSignal };

/** Linux limits one argument to 128 KiB. */
const MAX_COMMAND_BYTES = 128_000;
const MAX_TIMEOUT_DAYS = 24;

export function folderOf({ cwd }: Command, session: SessionContext): string {
  return cwd === undefined ? session.workspace : realPath(absolute(cwd, session));
}

/** Starts a command where the session's commands run, unless `ref` has a start record. `ended` spares polling for its end. */
export async function launchCommand(
  ref: ProcessRef,
  command: Command,
  call: Caller,
): Promise<{ ended: Promise<void> }> {
  requireWithinLimits(command);
  for (let recheck = false; ; recheck = true) {
    const launch = await untilAborted(prepare(ref, command, call, recheck), call.signal);
    call.signal.throwIfAborted();
    const launched = await untilAborted(launchUnderSupervisor(launch), call.signal);
    if (!("reason" in launched) || readStart(ref)) return launched;
    // Its sandbox has most likely stopped for being idle.
    if (launched.kind === "failed" && launch.sandbox && !recheck) continue;
    throw new TransientError(`The command was not started: ${launched.reason}.`, {
      beforeEffect: launched.kind === "failed",
    });
  }
}

function requireWithinLimits({ text, script = text, variables = {}, timeoutSeconds = 0 }: Command): void {
  for (const part of [script, ...Object.values(variables)]) {
    if (part.includes("\0")) throw new ToolError("A command cannot hold a NUL character. Pass such data in a file.");
    if (Buffer.byteLength(part) > MAX_COMMAND_BYTES) {
      throw new ToolError(`The command is over the limit of ${MAX_COMMAND_BYTES} bytes. Put the long part in a file.`);
    }
  }
  if (timeoutSeconds > MAX_TIMEOUT_DAYS * 86_400) {
    throw new ToolError(`The timeout is over the limit of ${MAX_TIMEOUT_DAYS} days. Leave it out to have none.`);
  }
}

async function requireFolder(
  path: string,
  sandbox: SessionSandbox | undefined,
  session: SessionContext,
): Promise<void> {
  const hosted = sandbox && "upload" in sandbox ? sandbox : undefined;
  const exists = hosted
    ? path === session.workspace || (await hosted.exec(`[ ! -d ${quote(path)} ] || echo yes`)) !== ""
    : isFolder(path);
  if (exists) return;
  const hint = hosted ? "" : lookAlikeHint(path, session);
  throw new ToolError(`There is no folder ${path} to run the command in. Create it, or name another.${hint}`, "ENOENT");
}

async function prepare(ref: ProcessRef, command: Command, call: SessionContext, recheck: boolean): Promise<Launch> {
  const { text, timeoutSeconds, check, ownFolder } = command;
  makePrivateFolder(call.scratch);
  const cwd = folderOf(command, call);
  const awake = call.settings.sandbox.enabled ? await awakeSandbox(call, recheck) : undefined;
  await requireFolder(cwd, awake?.sandbox, call);

  const plain = command.script ?? text;
  const { script, variables } = check && plain.includes("|") ? watchPipelines(plain) : { script: plain, variables: {} };
  const own = { ...command.variables, ...variables, PWD: cwd, [ID_VARIABLE]: ref.id };
  const env = { ...commandEnvironment(call, awake !== undefined && "exec" in awake.sandbox), ...own };
  const common = { ref, command: text, timeoutMs: timeoutSeconds && timeoutSeconds * 1000 };
  const shell = findProgram("bash", { PATH: `${call.env.PATH ?? ""}:/bin` }) ?? "/bin/sh";
  const program = { argv: [shell, "-c", "--", script], cwd, env };
  if (!awake) return { ...common, ...program };

  const { sandbox, record, needs } = awake;
  if ("exec" in sandbox) {
    const inGuest = commandScript({ id: ref.id, script, cwd, variables: env }, needs.settings);
    return { ...common, script: inGuest, env: awake.env, sandbox: record.folder };
  }
  const places = ownFolder ? [...needs.places, writableFolder(ownFolder)] : needs.places;
  const { argv, isolated } = await sandbox.confine(program, { ...needs, places });
  return { ...common, ...program, argv, sandbox: isolated ? record.folder : undefined };
}
