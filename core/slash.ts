import { UsageError } from "./errors.ts";

export interface CommandInfo {
  name: string;
  /** What may follow the name. */
  hint?: string;
  description: string;
  /** It changes nothing, so the model may run it too. */
  readOnly: boolean;
}

/** A text to show, or a prompt to send. `mentions` is the option to send it with: the part that the person typed. */
export type CommandReply = { text: string } | { prompt: string; mentions?: string };

export const BUILT_IN_COMMANDS = [
  { name: "help", description: "list the commands", readOnly: true },
  { name: "status", description: "the session, its processes and their preview URLs", readOnly: true },
  { name: "files", hint: "[GLOB]", description: "list the workspace's files", readOnly: true },
  { name: "tools", hint: "[NAME | ptc] [--all]", description: "list the tools, or show one", readOnly: true },
  { name: "cost", description: "tokens and cost, by model call and in all", readOnly: true },
  { name: "diff", hint: "[TURN | session]", description: "what the last turn changed in files", readOnly: true },
  { name: "mcp", description: "the MCP servers, and whether they work", readOnly: true },
  { name: "model", hint: "[PROVIDER] [NAME]", description: "show the model, or choose another", readOnly: false },
  {
    name: "permissions",
    hint: "[remove N]",
    description: 'list what "always" has allowed, or take one back',
    readOnly: false,
  },
  { name: "compact", description: "replace the model's view of the past with a summary", readOnly: false },
  { name: "fork", hint: "[TURN]", description: "go on in an independent copy of this session", readOnly: false },
  {
    name: "rewind",
    hint: "[N | --undo] [--yes]",
    description: "take back turns, with their file changes",
    readOnly: false,
  },
  { name: "resume", hint: "[LIMIT VALUE]", description: "go on with a paused or failed turn", readOnly: false },
  { name: "clear", description: "start a fresh conversation, with an empty store", readOnly: false },
  { name: "exit", description: "leave; the session goes on", readOnly: false },
] as const satisfies CommandInfo[];

type BuiltIn = (typeof BUILT_IN_COMMANDS)[number];
export type ReportName = Extract<BuiltIn, { readOnly: true }>["name"];
export type ActionName = Extract<BuiltIn, { readOnly: false }>["name"];

interface CommandLine {
  name: string;
  argument: string;
}

/** Undefined for a prompt, which includes a line that starts with a path, such as `/etc/hosts`. */
export function parseCommand(line: string): CommandLine | undefined {
  const found = /^\/([\p{L}\p{N}_:-]+)(?:\s(.*))?$/su.exec(line.trim());
  return found ? { name: found[1]!, argument: (found[2] ?? "").trim() } : undefined;
}

export function findCommand<Command extends { name: string }>(
  commands: readonly Command[],
  name: string,
): Command | undefined {
  return commands.find((command) => command.name.toLowerCase() === name.toLowerCase());
}

/** The built-in commands, then the added ones. Of two with one name, the earlier is kept. */
export function allCommands(added: readonly CommandInfo[]): CommandInfo[] {
  const all: CommandInfo[] = [...BUILT_IN_COMMANDS];
  for (const { name, hint, description, readOnly } of added)
    if (!findCommand(all, name)) all.push({ name, ...(hint && { hint }), description, readOnly });
  return all;
}

export function wrongUse(name: BuiltIn["name"]): UsageError {
  return new UsageError(`Use it like this: ${usageOf(findCommand(BUILT_IN_COMMANDS, name)!)}`);
}

export function usageOf({ name, hint }: CommandInfo): string {
  return hint ? `/${name} ${hint}` : `/${name}`;
}

export function wordsOf(argument: string): string[] {
  return argument.split(/\s+/).filter(Boolean);
}

/** Words, of which those in quotes may hold spaces. An apostrophe inside a word is only that. */
export function argumentsOf(argument: string): string[] {
  const words = argument.matchAll(/([\w-]+=)?(?:"([^"]*)"|'([^']*)'|“([^”]*)”)(?!\S)|\S+/g);
  return Array.from(words, ([whole, name = "", double, single, curly]) => {
    const quoted = double ?? single ?? curly;
    return quoted === undefined ? whole : name + quoted;
  });
}

/** A file's or a server's name for a command, as one that can be typed. */
export function commandNameOf(name: string): string {
  return name.normalize().replace(/[^\p{L}\p{N}_:-]+/gu, "-");
}
