import type { Command } from "commander";

export function registerAcpCommand(_program: Command): void {}
