import type { Store } from "../../core/host/store/index.ts";
import type { ToolSource } from "../tools/tool.ts";
import type { HostCommand } from "./command.ts";

export const slashCommands: Record<string, HostCommand> = {};

export function createSlashSource(_store: Store): ToolSource {
  return { offer: () => ({ tools: [] }) };
}
