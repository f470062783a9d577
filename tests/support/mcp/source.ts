import { execFileSync } from "node:child_process";
import { afterAll } from "@jest/globals";
import { createMcpSource } from "../../../activities/tools/mcp/index.ts";
import type { CallContext } from "../../../activities/engine/tool.ts";
import { toolName } from "../../../core/tools.ts";
import { callContext, sessionContext } from "../tool-context.ts";

/** One source for the test file, as a worker has one. */
export const source = createMcpSource();
afterAll(() => source.close?.());

let sessions = 0;

/** Starts a session's turn with these servers. `call` takes a tool's full name, or a tool of the server `s`. */
export async function openSession(servers: object, options: Parameters<typeof sessionContext>[0] = {}) {
  const session = sessionContext({
    sessionId: `s${sessions++}`,
    ...options,
    settings: { mcp_servers: servers as any },
  });
  const offer = await source.offer(session);
  const tool = (name: string) => {
    const found = offer.tools.find((tool) => [name, `mcp.s.${name}`].includes(toolName(tool)));
    if (!found) throw new Error(`No ${name}: ${JSON.stringify(offer.missing)}`);
    return found;
  };
  const call = async (name: string, args: any = {}, context: Partial<CallContext> = {}): Promise<any> =>
    tool(name).run(args, callContext(session, context));
  return { session, offer, tool, call };
}

/** A process that has exited but has no parent to collect it counts as gone. */
export function isRunning(pid: number) {
  try {
    return !execFileSync("ps", ["-o", "stat=", "-p", String(pid)], { encoding: "utf8" }).includes("Z");
  } catch {
    return false;
  }
}
