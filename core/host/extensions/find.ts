import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { codeOf, messageOf } from "../../errors.ts";
import { isTrusted } from "../files/trusted-folders.ts";
import { realPath } from "../files/real-path.ts";
import { installedPackages } from "./packages.ts";

export interface FoundExtension {
  name: string;
  origin: "user" | "package" | "project" | "setting";
  /** A file, or a folder with a package.json or an index file. */
  path: string;
  version?: string;
  /** Why it must not be loaded. */
  refusal?: string;
}

interface ExtensionPlaces {
  home: string;
  workspace: string;
  settings: { extensions: readonly string[] };
}

const MODULE_SUFFIX = /\.[cm]?[jt]s$/i;
const NOT_AN_EXTENSION = /^[._]|^node_modules$|\.(d|test|spec)\.[cm]?[jt]s$/i;
const FOLDER_ENTRIES = ["package.json", ...["ts", "mts", "cts", "js", "mjs", "cjs"].map((suffix) => `index.${suffix}`)];

/** In the order in which they load and their hooks run. It runs none of their code. */
export function findExtensions({ home, workspace, settings }: ExtensionPlaces): FoundExtension[] {
  const project = inFolder(join(workspace, ".perdure", "extensions"), "project");
  const isRefused = project.length > 0 && !isTrusted(home, workspace);
  const refusal = 'this folder is not trusted. Read the extension, then run "perdure trust".';
  const all = [
    ...inFolder(join(home, "extensions"), "user"),
    ...installedPackages(home).map(({ name, version, path }): FoundExtension => ({
      name,
      origin: "package",
      path,
      version,
    })),
    ...(isRefused ? [] : project),
    ...settings.extensions.map((path) => extensionAt(path, "setting")),
    // Last, so that an untrusted extension still loads if the setting names it.
    ...(isRefused ? project.map((found) => ({ ...found, refusal })) : []),
  ];
  const paths = all.map(({ path }) => realPath(path));
  return all.filter((_, index) => paths.indexOf(paths[index]!) === index);
}

function extensionAt(path: string, origin: FoundExtension["origin"]): FoundExtension {
  return { name: basename(path).replace(MODULE_SUFFIX, ""), origin, path };
}

function inFolder(folder: string, origin: FoundExtension["origin"]): FoundExtension[] {
  const isModule = (name: string): boolean =>
    MODULE_SUFFIX.test(name) || FOLDER_ENTRIES.some((entry) => existsSync(join(folder, name, entry)));
  try {
    const names = readdirSync(folder).filter((name) => !NOT_AN_EXTENSION.test(name) && isModule(name));
    return names.sort().map((name) => extensionAt(join(folder, name), origin));
  } catch (error) {
    if (codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR") return [];
    return [{ ...extensionAt(folder, origin), refusal: `its folder cannot be read: ${messageOf(error)}` }];
  }
}
