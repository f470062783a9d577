import { z } from "zod";
import { builtIn, type Tool } from "../../engine/tool.ts";
import { commandBehaviour } from "./command-tool.ts";
import { commandResult } from "./result.ts";

const input = z.strictObject({
  command: z.string(),
  cwd: z.string().optional(),
  timeout: z.number().positive().describe("seconds").optional(),
  background: z.boolean().optional(),
  check: z.boolean().describe("throw unless it exits with 0").optional(),
});

export const shellTool: Tool = builtIn({
  name: "shell",
  description:
    "Run a bash command in the workspace. A slow one with no timeout or check throws StillRunning, and runs on.",
  brief: { note: "bash; give a slow one a timeout in seconds; only check makes a failure throw", omit: ["truncated"] },
  input,
  output: commandResult,
  ...commandBehaviour(({ command, cwd, timeout, background, check }: z.infer<typeof input>) => ({
    text: command,
    cwd,
    timeoutSeconds: timeout,
    background,
    check,
  })),
});
