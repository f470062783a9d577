import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { builtIn, type SessionContext, type Tool } from "../tools/tool.ts";
import { type Command, interruptCommand, runCommand } from "./command.ts";
import { commandResult, displayResult } from "./result.ts";

const input = z.strictObject({
  command: z.string(),
  cwd: z.string().optional(),
  timeout: z.number().positive().describe("ms").optional(),
  background: z.boolean().optional(),
  check: z.boolean().describe("throw unless it exits with 0").optional(),
});

function commandOf({ command, cwd = ".", timeout, ...rest }: z.infer<typeof input>, session: SessionContext): Command {
  return { text: command, cwd: resolveFolder(session.workspace, cwd), timeoutMs: timeout, ...rest };
}

function resolveFolder(workspace: string, cwd: string): string {
  try {
    return realpathSync(resolve(workspace, cwd));
  } catch {
    return resolve(workspace, cwd);
  }
}

export const shellTool: Tool = builtIn({
  name: "shell",
  description: 'Run a bash command in the workspace. A background or slow one returns status "running".',
  input,
  output: commandResult,
  effects: ["execute"],
  recovery: "reconcile",
  timeoutMs: 0,
  run: (args, call) => runCommand(commandOf(args, call), call),
  interrupt: (args, call) => interruptCommand(commandOf(args, call), call),
  inspect: (args, session) => ({
    subjects: [
      { kind: "command", command: args.command, sandboxed: session.settings.sandbox.enabled },
      ...(args.cwd === undefined
        ? []
        : [{ kind: "path", path: commandOf(args, session).cwd, access: "read" } as const]),
    ],
  }),
  summarize: ({ command }) => command,
  preview: ({ command, cwd }) => (cwd === undefined ? command : `# in ${cwd}\n${command}`),
  display: displayResult,
});
