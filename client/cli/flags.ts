import { statSync } from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import { UsageError } from "../../core/errors.ts";
import { isJsonObject, type JsonObject } from "../../core/json.ts";
import type { SettingsInput } from "../../core/settings/index.ts";
import type { Installation, Perdure, SettingsOptions, TurnOptions } from "../index.ts";
import type { FollowFlags } from "../terminal/follow.ts";
import { confirm, isInteractive, remark } from "../terminal/io.ts";
import { DURATION_HINT, readDuration } from "../../core/format.ts";

export interface ConfigFlags {
  workspace?: string;
  config?: string;
  mcpConfig?: string;
  provider?: SettingsInput["provider"];
  model?: string;
  effort?: SettingsInput["effort"];
  systemPrompt?: string;
  language?: SettingsInput["language"];
  readOnly?: boolean;
  sandbox?: boolean;
  maxSteps?: number;
  maxTokens?: number;
  maxCost?: number;
  maxSeconds?: number;
  injectFaults?: number;
  seed?: number;
  taskQueue?: string;
  json?: boolean;
}

export interface TurnFlags extends ConfigFlags, FollowFlags {
  id?: string;
  session?: string;
  continue?: boolean;
  yes?: boolean;
  outputSchema?: string;
}

export function parseAmount(text: string): number {
  const amount = text.trim() === "" ? NaN : Number(text);
  if (!Number.isFinite(amount) || amount < 0) throw new InvalidArgumentError("Give a number, 0 or more.");
  return amount;
}

export function parseCount(text: string): number {
  if (!/^\d{1,15}$/.test(text.trim()) || Number(text) < 1)
    throw new InvalidArgumentError("Give a whole number, 1 or more.");
  return Number(text);
}

export function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a port from 1 to 65535, or 0 for a free one.");
}

/** In milliseconds. */
export function parseDuration(text: string): number {
  const ms = readDuration(text);
  if (ms === undefined) throw new InvalidArgumentError(DURATION_HINT);
  return ms;
}

/** For an argument that is either a session's id or a file that `export` wrote. */
export function isExportedFile(name: string): boolean {
  return /\/|\.jsonl?$/i.test(name) || (statSync(name, { throwIfNoEntry: false })?.isFile() ?? false);
}

/** The flags that shape a session's settings. */
export function withConfigFlags(command: Command): Command {
  return command
    .optionsGroup("Settings:")
    .option("--workspace <dir>", "the folder to work in (default: the current one)")
    .option("--config <file>", "a configuration file")
    .option("--mcp-config <file>", "a file of MCP servers")
    .option("--provider <name>", "anthropic, bedrock, vertex, foundry, openai, openai-chat, ollama or offline")
    .option("--model <name>", "the model")
    .option("--effort <level>", "low, medium, high, xhigh or max")
    .option("--system-prompt <text>", "instructions to add to the system prompt")
    .option(
      "--language <name>",
      "the language that the model writes: typescript, python or cpython (which also runs .py files)",
    )
    .option("--read-only", "deny every call that could change something")
    .option("--sandbox", "run commands in a sandbox, where they need no approval")
    .option("--max-steps <n>", "pause after this many model calls (default 50, 0 for none)", parseAmount)
    .option("--max-tokens <n>", "pause after this many tokens", parseAmount)
    .option("--max-cost <dollars>", "pause at this cost", parseAmount)
    .option("--max-seconds <n>", "pause after this long", parseAmount)
    .option("--inject-faults <rate>", "make this share of calls fail transiently, from 0 to 1", parseAmount)
    .option("--seed <n>", "decides which calls get a fault", parseAmount)
    .option("--task-queue <name>", "run a new session on this queue's worker")
    .optionsGroup("Options:");
}

export function withOutputFlags(command: Command): Command {
  return command
    .addOption(new Option("--json", "print the result as one JSON value").conflicts("events"))
    .option("--events", "print events as JSON lines, as they happen");
}

/** The flags of every command that runs a turn. */
export function withTurnFlags(command: Command): Command {
  withOutputFlags(command)
    .option("-y, --yes", "for this turn, approve all that policy does not deny")
    .option("--output-schema <file>", "a JSON Schema, in JSON or YAML, that the turn's value must fit")
    .option("-d, --detach", "start the turn and return at once");
  return withConfigFlags(command);
}

/** For commands that start a session unless told to continue one. */
export function withSessionFlags(command: Command): Command {
  return command
    .addOption(new Option("--id <id>", "the new session's id").conflicts(["session", "continue"]))
    .addOption(new Option("--session <id>", "continue this session").conflicts("continue"))
    .option("-c, --continue", "continue this workspace's latest session");
}

export function settingsOptionsOf(flags: ConfigFlags): SettingsOptions {
  const { provider, model, effort, language, injectFaults, seed } = flags;
  if (seed !== undefined && injectFaults === undefined)
    throw new UsageError("--seed chooses among faults. Add --inject-faults RATE.");
  const settings: SettingsInput = {
    provider,
    model,
    effort,
    language,
    system_prompt: flags.systemPrompt,
    max_steps: flags.maxSteps,
    max_tokens: flags.maxTokens,
    max_cost: flags.maxCost,
    max_seconds: flags.maxSeconds,
    policy: flags.readOnly ? { read_only: true } : undefined,
    sandbox: flags.sandbox ? { enabled: true } : undefined,
    inject_faults: injectFaults === undefined ? undefined : { rate: injectFaults, seed },
  };
  return {
    workspace: flags.workspace,
    configFile: flags.config,
    mcpConfig: flags.mcpConfig,
    settings: JSON.parse(JSON.stringify(settings)) as SettingsInput,
    confirmTrust: isInteractive() && !flags.json ? confirmTrust : undefined,
  };
}

const confirmTrust: SettingsOptions["confirmTrust"] = ({ file, ignored }) => {
  remark(`${file} sets ${ignored.join(", ")}. That can run programs, spend money or send data elsewhere.`, "yellow");
  return confirm("Trust this folder?");
};

async function readOutputSchema(path: string): Promise<JsonObject> {
  const schema = await (await import("../../core/host/files/data-file.ts")).readDataFile(path, "output schema");
  if (isJsonObject(schema)) return schema;
  throw new UsageError(`The output schema ${path} holds no object. Write a JSON Schema, such as { "type": "string" }.`);
}

export async function turnOptionsOf(perdure: Perdure, flags: TurnFlags): Promise<TurnOptions> {
  const sessionId = flags.session === undefined ? undefined : await perdure.completeId(flags.session);
  const output = flags.outputSchema === undefined ? undefined : await readOutputSchema(flags.outputSchema);
  const options = { ...settingsOptionsOf(flags), id: flags.id, sessionId, yes: flags.yes, output };
  if (!flags.continue) return options;
  const [latest] = await perdure.list({ workspace: flags.workspace ?? ".", limit: 1 });
  if (!latest) throw new UsageError("This workspace has no session to continue. Leave out --continue to start one.");
  return { ...options, sessionId: latest.sessionId };
}

// The library is loaded only when a command runs, so that `--help` stays quick.

export async function openInstallation(): Promise<Installation> {
  return (await import("../index.ts")).openInstallation();
}

/** Opens the client for the length of a command. */
export async function withClient<Result>(
  flags: Pick<ConfigFlags, "taskQueue">,
  use: (perdure: Perdure) => Promise<Result>,
): Promise<Result> {
  const perdure = await (await import("../index.ts")).connect({ taskQueue: flags.taskQueue });
  try {
    return await use(perdure);
  } finally {
    await perdure.close();
  }
}

/** Like `withClient`, for a command that names a session. `use` gets its whole id. */
export function withSession<Result>(
  typed: string,
  use: (perdure: Perdure, id: string) => Promise<Result>,
): Promise<Result> {
  return withClient({}, async (perdure) => use(perdure, await perdure.completeId(typed)));
}
