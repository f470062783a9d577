import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll } from "@jest/globals";
import { createProcessSource } from "../../../activities/tools/processes/index.ts";
import type { CallContext } from "../../../activities/engine/tool.ts";
import { stopProcesses } from "../../../core/host/processes/index.ts";
import { indexed, readStart, type StartRecord } from "../../../core/host/processes/records.ts";
import { toolName } from "../../../core/tools.ts";
import { until } from "../../support/basics.ts";
import { callContext, sessionContext } from "../../support/tool-context.ts";

export const source = createProcessSource();
afterAll(() => source.close!());

const folders: string[] = [];
export const stopAll = () => Promise.all(folders.splice(0).map(stopProcesses));

/** Shell text that waits until the test calls `open(name)`. */
export const gate = (name = "go") => `until [ -e ${name} ]; do sleep 0.02; done`;

/** A session with its process tools at hand. */
export async function processSession(options: Parameters<typeof sessionContext>[0] = {}) {
  const session = sessionContext(options);
  folders.push(session.folder);
  const { tools } = await source.offer(session);
  const tool = (name: string) => tools.find((candidate) => toolName(candidate) === name)!;
  const call = async (name: string, args: object, attempt: Partial<CallContext> = {}): Promise<any> =>
    tool(name).run(args as any, callContext(session, attempt));
  const read = (name: string) => {
    const path = join(session.workspace, name);
    return existsSync(path) ? readFileSync(path, "utf8") : "";
  };
  return {
    session,
    tool,
    call,
    read,
    shell: (command: string, args: object = {}, attempt: Partial<CallContext> = {}) =>
      call("shell", { command, ...args }, attempt),
    open: (name = "go") => writeFileSync(join(session.workspace, name), ""),
    /** The pid that a command wrote to a file. */
    pid: async (name: string) => Number(await until(() => read(name).trim())),
    /** The record of the one command that runs. */
    async running() {
      const id = await until(() => indexed(session.folder, "live")[0]);
      const ref = { sessionFolder: session.folder, id };
      return { ref, id, ...(readStart(ref) as StartRecord) };
    },
  };
}
