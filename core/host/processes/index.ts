import { rmSync } from "node:fs";
import type { Environment } from "../paths.ts";
import { type Survey, surveyGuest } from "../sandboxes/guest/commands.ts";
import { openSandbox, readSandboxRecord } from "../sandboxes/index.ts";
import { type Link, linksTo } from "../sandboxes/previews/links.ts";
import { isAlive } from "./identity.ts";
import { listenersOf, urlOf } from "./ports.ts";
import { indexed, indexFile, type ProcessRef, readStarted, type StartRecord } from "./records.ts";
import { exitCodeOf, handleStateOf, pidsOf, type ProcessStatus, stopCommand, stopReasonOf } from "./state.ts";

type Started = { ref: ProcessRef; start: StartRecord };

export type ProcessInfo = {
  id: string;
  command: string;
  /** Also `running` while only something that the command left in the background runs. */
  status: ProcessStatus;
  exitCode: number | null;
  /** One for each port that it listens on. */
  urls: string[];
};

/** What runs now, and every command that outlasted its call, oldest first. A hosted one's links need the key in `env`. */
export async function listProcesses(sessionFolder: string, env: Environment = {}): Promise<ProcessInfo[]> {
  return (await processesWithLinks(sessionFolder, env)).map(({ links, ...rest }) => ({
    ...rest,
    urls: links.map(({ url }) => url),
  }));
}

export function processesWithLinks(
  sessionFolder: string,
  env: Environment,
): Promise<(Omit<ProcessInfo, "urls"> & { links: Link[] })[]> {
  const live = indexed(sessionFolder, "live");
  const surveys = new Map<string, Promise<Survey>>();

  /** Undefined if nothing of the command is found. */
  async function linksOf({ ref, start }: Started): Promise<Link[] | undefined> {
    const record = start.sandbox && live.includes(ref.id) ? readSandboxRecord(start.sandbox) : undefined;
    const sandbox = record && (await openSandbox(record, env));
    if (record && sandbox && "exec" in sandbox) {
      if (!surveys.has(record.id)) surveys.set(record.id, surveyGuest(sandbox));
      const ports = (await surveys.get(record.id))?.commands.get(ref.id);
      // Nobody else is left to do this.
      if (!ports && !isAlive(start.supervisor)) rmSync(indexFile(ref, "live"), { force: true });
      return ports && linksTo(record, sandbox, ports);
    }
    const pids = pidsOf(ref, start);
    if (pids.length === 0) return undefined;
    const listeners = await listenersOf(pids, sandbox !== undefined);
    const ports = listeners.map(({ port }) => port);
    return record && sandbox
      ? linksTo(record, sandbox, ports)
      : listeners.map((listener) => ({ port: listener.port, url: urlOf(listener) }));
  }

  return Promise.all(
    commandsOf(sessionFolder, [...live, ...indexed(sessionFolder, "cursors")]).map(async ({ ref, start }) => {
      // A sandbox that is out of reach leaves the records to tell.
      const links = await linksOf({ ref, start }).catch(() => undefined);
      const state = links ? ({ status: "running" } as const) : handleStateOf(ref, start);
      // The supervisor records a stopped command's end a moment after its last process is gone.
      const status = (state.status === "running" && !links && stopReasonOf(ref)) || state.status;
      return { id: ref.id, command: start.command, status, exitCode: exitCodeOf(state), links: links ?? [] };
    }),
  );
}

export async function stopProcesses(sessionFolder: string): Promise<void> {
  const commands = commandsOf(sessionFolder, indexed(sessionFolder, "live"));
  const stop = ({ ref, start }: Started): Promise<void> =>
    // A guest that is out of reach takes its commands with it when it is destroyed.
    stopCommand(ref, start, "stopped", {}).catch((error: unknown) =>
      start.leader ? Promise.reject(error) : undefined,
    );
  await Promise.all(commands.map(stop));
}

function commandsOf(sessionFolder: string, ids: string[]): Started[] {
  return [...new Set(ids)]
    .flatMap((id) => {
      const ref = { sessionFolder, id };
      const start = readStarted(ref);
      return start ? { ref, start } : [];
    })
    .sort((a, b) => a.start.startedAt - b.start.startedAt);
}
