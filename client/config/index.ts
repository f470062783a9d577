import { join, resolve } from "node:path";
import { isInside } from "../../core/policy/globs.ts";
import { type Settings, type SettingsInput, settingsSchema } from "../../core/settings/index.ts";
import { type Environment, homeOf } from "../../core/host/paths.ts";
import { realPath } from "../../core/host/files/real-path.ts";
import { findConfigFile, readLayer, resolvePaths } from "./files.ts";
import { type Layer, parseLayer } from "./layer.ts";
import { applyLayer, applyUntrustedLayer } from "./merge.ts";
import { isTrusted, serversFileOf, trustsServersFile } from "../../core/host/files/trusted-folders.ts";
import { messageOf } from "../../core/errors.ts";
import { readWorkspaceServers } from "./mcp.ts";
import { readVariables } from "./variables.ts";

interface LayerSources {
  workspace: string;
  /** The file of `--config`. The user named it, so it is trusted. */
  configFile?: string;
  /** From flags. */
  overrides?: SettingsInput;
}

export interface LoadedSettings {
  settings: Settings;
  warnings: string[];
  /** Present when trusting the workspace would change the settings. */
  untrusted?: { file: string; ignored: string[] };
}

/** The settings of a new session: the user's file, `.mcp.json`, the project's file, `configFile`, variables, then `overrides`. */
export async function loadSettings(
  options: LayerSources & { env: Environment; user?: string },
): Promise<LoadedSettings> {
  const { workspace, configFile, env, user } = options;
  // Files that are found unasked were written for the machine's owner, so they give a user no way to the host.
  const readFound = async (file: string): Promise<Layer> => {
    const layer = await readLayer(file);
    const { tools: _tools, manifests: _manifests, ...rest } = layer;
    return user === undefined ? layer : rest;
  };
  const home = homeOf(env);
  const projectFolder = join(workspace, ".perdure");
  let settings = settingsSchema.parse({});
  let untrusted: LoadedSettings["untrusted"];

  const userFile = findConfigFile(home);
  if (userFile) settings = applyLayer(guard(settings, userFile, realPath(home)), await readFound(userFile));

  const { layers, warnings } = readVariables(env);
  const serversFile = serversFileOf(workspace);
  // Other programs own this file too, so a fault in it stops no session.
  const found = user === undefined ? readWorkspaceServers(workspace) : undefined;
  const servers = await found?.catch((error: unknown) => void warnings.push(messageOf(error)));
  const names = Object.keys(servers ?? {}).filter((name) => !Object.hasOwn(options.overrides?.mcp_servers ?? {}, name));
  if (names.length > 0 && trustsServersFile(home, workspace))
    settings = applyLayer(guard(settings, serversFile, serversFileOf(realPath(workspace))), { mcp_servers: servers });
  else if (names.length > 0) untrusted = { file: serversFile, ignored: names.map((name) => `mcp_servers.${name}`) };

  const projectFile = findConfigFile(projectFolder);
  if (projectFile && ![userFile, configFile].some((file) => file && realPath(file) === realPath(projectFile))) {
    const layer = await readFound(projectFile);
    settings = guard(settings, projectFile, join(realPath(workspace), ".perdure"));
    if (isTrusted(home, workspace)) settings = applyLayer(settings, layer);
    else {
      const { ignored, settings: tightened } = applyUntrustedLayer(settings, layer);
      settings = tightened;
      const also = untrusted?.ignored.map((name) => `${name} (in .mcp.json)`) ?? [];
      if (ignored.length > 0) untrusted = { file: projectFile, ignored: [...ignored, ...also] };
    }
  }

  return { settings: await applyTurn(settings, options, layers), warnings, ...(untrusted && { untrusted }) };
}

/** A session's settings for a later turn. It keeps its own, and takes only what this turn's command names. */
export async function amendSettings(base: Settings, options: LayerSources): Promise<Settings> {
  return applyTurn(base, options, []);
}

async function applyTurn(base: Settings, options: LayerSources, variables: Layer[]): Promise<Settings> {
  const { workspace, configFile, overrides } = options;
  const settings = configFile ? applyLayer(guard(base, configFile), await readLayer(resolve(configFile))) : base;
  return [...variables, parseLayer(overrides, "the options")]
    .map((layer) => resolvePaths(layer, workspace))
    .reduce(applyLayer, settings);
}

/** Keeps file tools from a configuration file, unless it lies in a place that policy guards anyway. */
function guard(settings: Settings, file: string, refusedFolder?: string): Settings {
  const real = realPath(file);
  if (refusedFolder !== undefined && isInside(real, refusedFolder)) return settings;
  return applyLayer(settings, { policy: { denied_paths: [real] } });
}
