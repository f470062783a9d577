import type { Command } from "commander";

export function registerInsightCommands(_program: Command): void {}
