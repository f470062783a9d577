import { UnavailableError } from "../../../core/errors.ts";
import { type Environment, makePrivateFolder, UNSTORED_PREFIX } from "../../../core/host/paths.ts";
import { outsideWorkspace } from "../../../core/host/processes/programs.ts";
import { channelsFolder } from "../../../core/host/sandboxes/channel.ts";
import type { Needs, Place, SandboxRecord, SessionSandbox } from "../../../core/host/sandboxes/contract.ts";
import { ensureRecord, openSandbox, wakeSandbox } from "../../../core/host/sandboxes/index.ts";
import { resumePreviews } from "../../../core/host/sandboxes/previews/links.ts";
import { isHosted, providerOf, type SandboxSettings } from "../../../core/settings/processes.ts";
import { type SessionContext, TransientError } from "../../engine/tool.ts";
import { furnish } from "./furnish.ts";
import { placesOf } from "./places.ts";

interface AwakeSandbox {
  record: SandboxRecord;
  sandbox: SessionSandbox;
  needs: Needs;
  /** What its provider is opened with. */
  env: Environment;
}

export const writableFolder = (path: string): Place => ({ path, access: "writable", isFolder: true });

/** The session's sandbox, made or started if need be. */
export async function awakeSandbox(session: SessionContext, recheck = false): Promise<AwakeSandbox> {
  const { home, rootId, workspace, settings } = session;
  const env = outsideWorkspace(session.env, workspace);
  const record = ensureRecord(home, rootId, settings.sandbox);
  const sandbox = await openSandbox(record, env);
  const places = "upload" in sandbox ? [workspace, session.scratch].map(writableFolder) : await placesOf(session);
  // A container's mounts are fixed, so it cannot be given one command's channel alone.
  if ("exec" in sandbox && !("upload" in sandbox))
    places.push(writableFolder(makePrivateFolder(channelsFolder(record))));
  const needs = { settings: settings.sandbox, places, recheck };
  await wakeSandbox(record, sandbox, needs, "upload" in sandbox ? () => furnish(sandbox, session) : undefined).catch(
    (error: unknown) => {
      throw error instanceof UnavailableError ? new TransientError(error.message, { beforeEffect: true }) : error;
    },
  );
  await resumePreviews(record);
  return { record, sandbox, needs, env };
}

/** Before its session is stored there is no sandbox, and this machine's workspace stands in for it. */
export function hasHostedWorkspace({ settings, rootId }: SessionContext): boolean {
  return isHosted(settings.sandbox) && !rootId.startsWith(UNSTORED_PREFIX);
}

export function describeToModel(settings: SandboxSettings): string[] {
  if (!settings.enabled || providerOf(settings) === "os") return [];
  const image = settings.image ? ` made from ${settings.image}` : "";
  return [
    `${isHosted(settings) ? "The workspace is" : "Commands run"} in a Linux sandbox${image}, with the network ${settings.network ? "on" : "off"}. What you install stays. ` +
      "Its ports are reached only by the links in process.list.",
  ];
}
