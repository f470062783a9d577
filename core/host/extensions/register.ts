import { z } from "zod";
import {
  checkDefinition,
  defineTool,
  functionSchema,
  type SessionInfo,
  timeLimitSchema,
  type ToolDefinition,
} from "../../define-tool.ts";
import { UsageError } from "../../errors.ts";
import type { CommandDefinition, ExtensionApi, HookName, Register } from "../../extension.ts";
import { BUILT_IN_COMMANDS, findCommand, parseCommand } from "../../slash.ts";
import { DEADLINE_MS, withDeadline } from "./deadline.ts";

export interface RegisteredHook {
  name: HookName;
  handler(event: unknown, session: SessionInfo): unknown;
  timeoutMs: number;
}

/** All that one extension adds. */
export interface Registration {
  tools: ToolDefinition[];
  commands: CommandDefinition[];
  instructions: Parameters<ExtensionApi["addInstructions"]>[0][];
  hooks: RegisteredHook[];
}

const commandSchema = z.strictObject({
  name: z
    .string()
    .refine((name) => parseCommand(`/${name}`)?.name === name, "expected one word, without the slash")
    .refine((name) => !findCommand(BUILT_IN_COMMANDS, name), "a built-in command has that name"),
  description: z.string().min(1),
  readOnly: z.boolean().optional(),
  run: functionSchema,
});

const hookSchema = z.object({
  name: z.enum([
    "session_start",
    "session_end",
    "turn_start",
    "turn_end",
    "before_model",
    "after_model",
    "before_tool",
    "after_tool",
  ] satisfies HookName[]),
  handler: functionSchema,
  timeoutMs: timeLimitSchema.int().positive(),
});

const instructionsSchema = z.union([z.string(), functionSchema], "expected text, or a function that gives it");

/** An extension counts whole or not at all: if `register` fails, nothing that it added before is kept. */
export async function runRegister(register: Register): Promise<Registration> {
  const added: Registration = { tools: [], commands: [], instructions: [], hooks: [] };
  let isOpen = true;
  const add = <Item>(list: Item[], item: Item): void => {
    if (!isOpen) throw new UsageError("An extension can add things only until `register` returns. Await them there.");
    list.push(item);
  };
  const api: ExtensionApi = {
    addTool: (tool) => add(added.tools, defineTool(tool) as ToolDefinition),
    addCommand(command): void {
      checkDefinition("command", commandSchema, command);
      add(added.commands, command);
    },
    addInstructions(text): void {
      checkDefinition("instruction", instructionsSchema, text);
      add(added.instructions, text);
    },
    on(name, handler, { timeoutMs = DEADLINE_MS } = {}): void {
      checkDefinition("hook", hookSchema, { name, handler, timeoutMs });
      add(added.hooks, { name, handler, timeoutMs });
    },
  };
  try {
    await withDeadline("register", DEADLINE_MS, () => register(api));
    return added;
  } finally {
    isOpen = false;
  }
}
