import { listProcesses } from "../../../core/host/processes/index.ts";
import { oneLine } from "../../../core/text.ts";
import type { SessionContext, ToolSource } from "../../engine/tool.ts";
import { processTools } from "./process-tools.ts";
import { describeToModel } from "./session-sandbox.ts";
import { shellTool } from "./shell.ts";
import { releaseSupervisor } from "./supervisor/link.ts";

const MAX_REMARKED = 10;

export function createProcessSource(): ToolSource {
  return {
    offer: ({ settings }) => ({ tools: [shellTool, ...processTools], instructions: describeToModel(settings.sandbox) }),
    remarks,
    close: async () => releaseSupervisor(),
  };
}

async function remarks({ folder, env }: SessionContext): Promise<string[]> {
  const running = (await listProcesses(folder, env)).filter(({ status }) => status === "running");
  if (running.length === 0) return [];
  const lines = running
    .slice(-MAX_REMARKED)
    .map(({ id, command, urls }) => [`Still running as ${id}: ${oneLine(command)}`, ...urls].join(" at "));
  if (running.length > MAX_REMARKED) lines.push(`${running.length - MAX_REMARKED} more run; see process.list({}).`);
  return [...lines, "Wait with process.wait({ process_id, timeout }), or end one with process.stop."];
}
