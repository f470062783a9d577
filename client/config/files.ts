import { readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { codeOf, messageOf, UsageError } from "../../core/errors.ts";
import { isJsonObject } from "../../core/json.ts";
import { isServerText } from "../../core/settings/mcp.ts";
import { isApiText, isWebAddress } from "../../core/settings/openapi.ts";
import { readDataFile } from "../../core/host/files/data-file.ts";
import { type Layer, parseLayer } from "./layer.ts";

const CONFIG_FILE = /^config\.(jsonc?|ya?ml)$/i;

/** The folder's one configuration file, if it has one. */
export function findConfigFile(folder: string): string | undefined {
  let names: string[];
  try {
    names = readdirSync(folder).filter((name) => CONFIG_FILE.test(name));
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return undefined;
    throw new UsageError(`Cannot look for configuration in ${folder}: ${messageOf(error)}. Check its permissions.`);
  }
  if (names.length > 1) throw new UsageError(`${folder} holds ${names.sort().join(" and ")}. Keep one of them.`);
  const file = names[0] && join(folder, names[0]);
  // A project could link it to a pipe or a terminal, which would never end.
  if (file && !statSync(file, { throwIfNoEntry: false })?.isFile()) {
    throw new UsageError(`The configuration file ${file} is not a regular file. Replace or remove it.`);
  }
  return file;
}

export async function readLayer(file: string): Promise<Layer> {
  const isText = (keys: readonly string[]): boolean => isServerText(keys) || isApiText(keys);
  return resolvePaths(parseLayer(await readDataFile(file, "configuration file", isText), file), dirname(file));
}

/** Makes the layer's file names absolute, so that they mean the same wherever the session goes on. */
export function resolvePaths(layer: Layer, folder: string): Layer {
  const absolute = (path: string): string =>
    path.startsWith("$") ? path : resolve(folder, path.replace(/^~(?=\/|$)/, homedir));
  const resolveServer = <Server>(server: Server): Server => {
    if (!isJsonObject(server)) return server;
    const { cwd, command, env_file } = server;
    return {
      ...server,
      ...(typeof cwd === "string" && { cwd: absolute(cwd) }),
      ...(typeof env_file === "string" && { env_file: absolute(env_file) }),
      ...(typeof command === "string" && /^(\.\.?|~)\//.test(command) && { command: absolute(command) }),
    };
  };
  const { manifests, extensions, mcp_servers, openapi } = layer;
  const apis = Object.entries(openapi ?? {}).map(([name, api]) => [
    name,
    isWebAddress(api.spec) ? api : { ...api, spec: absolute(api.spec) },
  ]);
  const servers = Object.entries(mcp_servers ?? {}).map(([name, server]) => [name, resolveServer(server)]);
  return {
    ...layer,
    ...(manifests && { manifests: manifests.map(absolute) }),
    ...(extensions && { extensions: extensions.map(absolute) }),
    ...(mcp_servers && { mcp_servers: Object.fromEntries(servers) }),
    ...(openapi && { openapi: Object.fromEntries(apis) }),
  };
}
