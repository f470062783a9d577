import { Console } from "node:console";
import { messageOf, UsageError } from "../../core/errors.ts";
import { oneLine, plural } from "../../core/text.ts";
import { print, printJson } from "../terminal/io.ts";
import { type ExtensionReport, openInstallation } from "../index.ts";

export interface ExtensionFlags {
  workspace?: string;
  config?: string;
  json?: boolean;
}

const installation = await openInstallation();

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

async function list(_: string, { workspace, config }: ExtensionFlags): ReturnType<Action> {
  const reports = await installation.extensions({ workspace, configFile: config });
  const none = `No extensions. Put a file in ${installation.home}/extensions, or run "perdure extensions install PACKAGE".`;
  return { json: reports, text: reports.map(headline).join("\n") || none };
}

async function inspect(name: string, { workspace, config }: ExtensionFlags): ReturnType<Action> {
  const [report, ...others] = await installation.extensions({ workspace, configFile: config, name });
  if (!report) throw new UsageError(`There is no extension "${oneLine(name)}". See "perdure extensions list".`);
  if (others.length > 0) {
    const paths = [report, ...others].map(({ path }) => path).join(", ");
    throw new UsageError(`Several extensions are named ${name}. Give the path of one: ${paths}.`);
  }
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
  const report = await installation.installExtension(spec);
  return { json: report, text: `Installed ${headline(report)}. Sessions get it at their next turn.` };
}

async function remove(name: string): ReturnType<Action> {
  await installation.removeExtension(name);
  return { json: { removed: name }, text: `Removed ${name}.` };
}

function headline({ name, version, origin, problem, tools, commands, hooks, instructions }: ExtensionReport): string {
  const counts = Object.entries({ tool: tools, command: commands, hook: hooks, instruction: instructions })
    .filter(([, items]) => items.length > 0)
    .map(([noun, items]) => plural(items.length, noun));
  const state = problem ? `not in use: ${problem}` : counts.join(", ") || "adds nothing";
  return `${name}${version ? `@${version}` : ""} (${origin}): ${state}`;
}
