import { type Environment, makePrivateFolder } from "../../../core/host/paths.ts";
import { outsideWorkspace } from "../../../core/host/processes/programs.ts";
import { channelsFolder } from "../../../core/host/sandboxes/channel.ts";
import type { Needs, Place, SandboxRecord, SessionSandbox } from "../../../core/host/sandboxes/contract.ts";
import { ensureRecord, openSandbox, wakeSandbox } from "../../../core/host/sandboxes/index.ts";
import { resumePreviews } from "../../../core/host/sandboxes/previews/links.ts";
import { providerOf, type SandboxSettings } from "../../../core/settings/processes.ts";
import type { SessionContext } from "../../engine/tool.ts";
import { placesOf } from "./places.ts";

export interface AwakeSandbox {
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
  const places = await placesOf(session);
  // A container's mounts are fixed, so it cannot be given one command's channel alone.
  if ("exec" in sandbox) places.push(writableFolder(makePrivateFolder(channelsFolder(record))));
  const needs = { settings: settings.sandbox, places, recheck };
  await wakeSandbox(record, sandbox, needs);
  await resumePreviews(record);
  return { record, sandbox, needs, env };
}

export function describeToModel(settings: SandboxSettings): string[] {
  if (!settings.enabled || providerOf(settings) === "os") return [];
  const image = settings.image ? ` made from ${settings.image}` : "";
  return [
    `Commands run in a Linux sandbox${image}, with the network ${settings.network ? "on" : "off"}. What you install stays. ` +
      "Its ports are reached only by the links in process.list.",
  ];
}
