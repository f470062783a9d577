import { messageOf, UsageError } from "../../core/errors.ts";
import { findExtensions, type FoundExtension } from "../../core/host/extensions/find.ts";
import { loadExtension } from "../../core/host/extensions/load.ts";
import { installPackage, removePackage } from "../../core/host/extensions/packages.ts";
import type { Registration } from "../../core/host/extensions/register.ts";
import { type Environment, homeOf } from "../../core/host/paths.ts";
import { oneLine } from "../../core/text.ts";
import { loadSettings } from "../config/index.ts";
import { resolveWorkspace, type SettingsOptions } from "../sessions/turn-settings.ts";

export interface ExtensionOptions extends Pick<SettingsOptions, "workspace" | "configFile"> {
  /** Only those with this name or path. */
  name?: string;
}

export interface ExtensionReport extends Omit<FoundExtension, "refusal"> {
  /** Why it is not in use. */
  problem: string | null;
  tools: { name: string; description: string; effects: string[] }[];
  commands: { name: string; description: string }[];
  hooks: string[];
  instructions: string[];
}

export async function reportExtensions(env: Environment, options: ExtensionOptions): Promise<ExtensionReport[]> {
  const reports: ExtensionReport[] = [];
  for (const found of await find(env, options)) reports.push(await reportOn(homeOf(env), found));
  return reports;
}

export async function installExtension(home: string, spec: string): Promise<ExtensionReport> {
  let added: Registration | undefined;
  const { name, version, path } = await installPackage(home, spec, async (staged): Promise<void> => {
    added = await loadExtension(home, staged.path).catch((error: unknown) => {
      const reason = messageOf(error).replaceAll(staged.path, staged.name);
      throw new UsageError(`${staged.name} does not load as an extension, so nothing was changed: ${reason}`);
    });
  });
  return describe({ name, version, path, origin: "package" }, null, added);
}

export async function removeExtension(env: Environment, name: string): Promise<void> {
  if (removePackage(homeOf(env), name)) return;
  const [file] = await find(env, { name });
  throw new UsageError(
    file
      ? `${name} is not an installed package. To stop using it, move or delete ${file.path}.`
      : `No package "${oneLine(name)}" is installed. See "perdure extensions list".`,
  );
}

async function find(env: Environment, options: ExtensionOptions): Promise<FoundExtension[]> {
  const workspace = resolveWorkspace(options.workspace, false);
  const { settings } = await loadSettings({ workspace, configFile: options.configFile, env });
  const all = await findExtensions({ home: homeOf(env), workspace, settings });
  return all.filter(({ name, path }) => options.name === undefined || [name, path].includes(options.name));
}

async function reportOn(home: string, { refusal, ...found }: FoundExtension): Promise<ExtensionReport> {
  if (refusal) return describe(found, refusal);
  return loadExtension(home, found.path).then(
    (added) => describe(found, null, added),
    (error: unknown) => describe(found, messageOf(error)),
  );
}

function describe(found: FoundExtension, problem: string | null, added?: Registration): ExtensionReport {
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
