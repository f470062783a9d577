import type { HostCommand } from "./command.ts";

export const historyCommands: Record<string, HostCommand> = {};
