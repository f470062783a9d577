import type { Command } from "commander";

export function registerExtensionCommands(_program: Command): void {}
