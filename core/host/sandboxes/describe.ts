import { rootOf, type Session } from "../../session.ts";
import { providerOf, type SandboxSettings } from "../../settings/processes.ts";
import type { SandboxInfo } from "../../slash-reports.ts";
import { type Environment, sessionFolder } from "../paths.ts";
import { processesWithLinks } from "../processes/index.ts";
import type { Store } from "../store/index.ts";
import type { SandboxRecord } from "./contract.ts";
import { surveyGuest } from "./guest/commands.ts";
import { findRecord, openSandbox } from "./index.ts";
import { linksTo } from "./previews/links.ts";

/** Null until the session's first use of one. It wakes nothing. */
export async function describeSandbox(
  store: Store,
  home: string,
  session: Session,
  settings: SandboxSettings,
  env: Environment,
): Promise<SandboxInfo | null> {
  const record = findRecord(home, rootOf(session), providerOf(settings));
  if (!record) return null;
  const subagents = await store.sessions.subagentsOf(rootOf(session));
  const folders = [rootOf(session), ...subagents.map(({ id }) => id)].map((id) => sessionFolder(home, id));
  const found = await lookInto(record, folders, env).catch(() => ({ state: "unknown" as const, links: [] }));
  return { id: record.id, provider: record.provider, ...found };
}

/** `folders` are those of all the sessions that share the sandbox. */
export async function lookInto(
  record: SandboxRecord,
  folders: string[],
  env: Environment,
): Promise<Pick<SandboxInfo, "state" | "links">> {
  const sandbox = await openSandbox(record, env);
  const state = await sandbox.state();
  // A container is asked itself, which finds the ports of daemons too. A hosted provider has daemons of its own, and
  // takes a look inside for a use, which would keep an idle sandbox from stopping.
  if ("exec" in sandbox && "connect" in sandbox) {
    const ports = state === "running" ? (await surveyGuest(sandbox)).ports : [];
    return { state, links: await linksTo(record, sandbox, ports) };
  }
  const processes = (await Promise.all(folders.map((folder) => processesWithLinks(folder, env)))).flat();
  const isBusy = "confine" in sandbox && processes.some(({ status }) => status === "running");
  return { state: isBusy ? "running" : state, links: processes.flatMap(({ links }) => links) };
}
