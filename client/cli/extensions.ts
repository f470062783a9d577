import { Console } from "node:console";
import { messageOf, UsageError } from "../../core/errors.ts";
import { loadSettings } from "../config/index.ts";
import { findExtensions, type FoundExtension } from "../../core/host/extensions/find.ts";
import { loadExtension } from "../../core/host/extensions/load.ts";
import { installPackage, removePackage } from "../../core/host/extensions/packages.ts";
import type { Registration } from "../../core/host/extensions/register.ts";
import { homeOf } from "../../core/host/paths.ts";
import { oneLine, plural } from "../../core/text.ts";
import { resolveWorkspace } from "../sessions/turn-settings.ts";
import { print, printJson } from "../terminal/io.ts";

export interface ExtensionFlags {
  workspace?: string;
  config?: string;
  json?: boolean;
}

interface Report extends Omit<FoundExtension, "refusal"> {
  /** Why it is not in use. */
  problem: string | null;
  tools: { name: string; description: string; effects: string[] }[];
  commands: { name: string; description: string }[];
  hooks: string[];
  instructions: string[];
}

type Action = (argument: string, flags: ExtensionFlags) => Promise<{ json: unknown; text: string }>;

const ACTIONS = { list, inspect, install, remove } satisfies Record<string, Action>;

export async function manageExtensions(
  action: keyof typeof ACTIONS,
  argument: string,
  flags: ExtensionFlags,
): Promise<void> {
  // Extensions run in this process. What they log is not the result, and what they leave open must not keep it alive.
  globalThis.console = new Console(process.stderr);
  for (const event of ["unhandledRejection", "uncaughtException"]) {
    process.on(event, (error) => console.error(`An extension failed: ${oneLine(messageOf(error))}`));
  }
  try {
    const { json, text } = await ACTIONS[action](argument, flags);
    if (flags.json) printJson(json);
    else print(text);
  } finally {
    setImmediate(() => process.stdout.write("", () => process.exit()));
  }
}

async function list(_: string, flags: ExtensionFlags): ReturnType<Action> {
  const reports: Report[] = [];
  for (const found of await find(flags)) reports.push(await reportOn(found));
  const none = `No extensions. Put a file in ${homeOf(process.env)}/extensions, or run "perdure extensions install PACKAGE".`;
  return { json: reports, text: reports.map(headline).join("\n") || none };
}

async function inspect(name: string, flags: ExtensionFlags): ReturnType<Action> {
  const all = await find(flags);
  const [found, ...others] = all.filter((entry) => entry.name === name || entry.path === name);
  if (!found) throw new UsageError(`There is no extension "${oneLine(name)}". See "perdure extensions list".`);
  if (others.length > 0) {
    const paths = [found, ...others].map(({ path }) => path).join(", ");
    throw new UsageError(`Several extensions are named ${name}. Give the path of one: ${paths}.`);
  }
  const report = await reportOn(found);
  if (report.problem) process.exitCode = 1;
  const lines = [
    `file: ${report.path}`,
    ...report.tools.map(
      (tool) => `tool ${tool.name} (${tool.effects.join(", ") || "pure"}): ${oneLine(tool.description)}`,
    ),
    ...report.commands.map((command) => `command /${command.name}: ${oneLine(command.description)}`),
    ...report.hooks.map((hook) => `hook ${hook}`),
    ...report.instructions.map((text) => `instructions: ${text}`),
  ];
  return { json: report, text: [headline(report), ...lines].join("\n  ") };
}

async function install(spec: string): ReturnType<Action> {
  const home = homeOf(process.env);
  let added: Registration | undefined;
  const { name, version, path } = await installPackage(home, spec, async (staged): Promise<void> => {
    added = await loadExtension(home, staged.path).catch((error: unknown) => {
      const reason = messageOf(error).replaceAll(staged.path, staged.name);
      throw new UsageError(`${staged.name} does not load as an extension, so nothing was changed: ${reason}`);
    });
  });
  const report = describe({ name, version, path, origin: "package" }, null, added);
  return { json: report, text: `Installed ${headline(report)}. Sessions get it at their next turn.` };
}

async function remove(name: string): ReturnType<Action> {
  if (removePackage(homeOf(process.env), name)) return { json: { removed: name }, text: `Removed ${name}.` };
  const file = (await find({})).find((found) => found.name === name);
  throw new UsageError(
    file
      ? `${name} is not an installed package. To stop using it, move or delete ${file.path}.`
      : `No package "${oneLine(name)}" is installed. See "perdure extensions list".`,
  );
}

async function find(flags: ExtensionFlags): Promise<FoundExtension[]> {
  const workspace = resolveWorkspace(flags.workspace, false);
  const { settings } = await loadSettings({ workspace, configFile: flags.config, env: process.env });
  return findExtensions({ home: homeOf(process.env), workspace, settings });
}

async function reportOn({ refusal, ...found }: FoundExtension): Promise<Report> {
  if (refusal) return describe(found, refusal);
  return loadExtension(homeOf(process.env), found.path).then(
    (added) => describe(found, null, added),
    (error: unknown) => describe(found, messageOf(error)),
  );
}

function describe(found: FoundExtension, problem: string | null, added?: Registration): Report {
  const { tools = [], commands = [], hooks = [], instructions = [] } = added ?? {};
  return {
    ...found,
    problem,
    tools: tools.map(({ name, description, effects }) => ({ name, description, effects })),
    commands: commands.map(({ name, description }) => ({ name, description })),
    hooks: hooks.map(({ name }) => name),
    instructions: instructions.map((text) => (typeof text === "string" ? text : "(made for each turn)")),
  };
}

function headline({ name, version, origin, problem, tools, commands, hooks, instructions }: Report): string {
  const counts = Object.entries({ tool: tools, command: commands, hook: hooks, instruction: instructions })
    .filter(([, items]) => items.length > 0)
    .map(([noun, items]) => plural(items.length, noun));
  const state = problem ? `not in use: ${problem}` : counts.join(", ") || "adds nothing";
  return `${name}${version ? `@${version}` : ""} (${origin}): ${state}`;
}
