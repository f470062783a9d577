import { matchesWildcard } from "../text.ts";

/** What path patterns are resolved against. */
export interface Places {
  /** Absolute, with symbolic links resolved, like every path here. */
  workspace: string;
  /** What `~` stands for. */
  userHome: string;
  /** Resolves the links in a path that may not exist, so that a pattern for `/tmp` holds where that is a link. */
  realPath?: (path: string) => string;
}

/** The names of an absolute path, where `*` is any run within a name and `**` any run of names. */
export type Glob = string[];

/** The form in which a file system that ignores case compares names. */
export function fold(path: string): string {
  // oxlint-disable-next-line no-control-regex
  return /^[\x00-\x7f]*$/.test(path) ? path.toLowerCase() : path.toUpperCase().toLowerCase().normalize("NFC");
}

export function namesOf(path: string): string[] {
  const names: string[] = [];
  for (const name of path.split("/")) {
    if (name === "..") names.pop();
    else if (name !== "" && name !== ".") names.push(name);
  }
  return names;
}

export function isInside(path: string, folder: string): boolean {
  return path.startsWith(folder) && (path.length === folder.length || path[folder.length] === "/" || folder === "/");
}

/** Like a line of .gitignore, a pattern with no slash before its end fits at any depth of the workspace. */
export function compileGlob(pattern: string, places: Places): Glob {
  const text = pattern.replace(/^=/, "");
  const floats = !/\/.|^(~|\.\.?)\/?$|^\/$/.test(text);
  const absolute = /^~(\/|$)/.test(text)
    ? places.userHome + text.slice(1)
    : text.startsWith("/")
      ? text
      : `${places.workspace}/${floats ? "**/" : ""}${text}`;
  return namesOf(absolute);
}

/** The glob with the links in its fixed start resolved. */
export function throughLinks(glob: Glob, { realPath }: Places): Glob {
  const fixed = fixedStart(glob);
  return realPath ? [...namesOf(realPath(`/${fixed.join("/")}`)), ...glob.slice(fixed.length)] : glob;
}

export function fixedStart(glob: Glob): string[] {
  const wild = glob.findIndex((name) => name.includes("*"));
  return wild < 0 ? glob : glob.slice(0, wild);
}

/** Whether the glob could fit something in the folder, whatever that holds. */
export function reachesInto(glob: Glob, folder: readonly string[]): boolean {
  const bounded = glob.includes("**") ? glob.slice(0, glob.indexOf("**")) : glob;
  return bounded.slice(0, folder.length).every((wanted, index) => matchesWildcard(wanted, folder[index] ?? ""));
}

/** Whether the glob fits the path or a folder above it. It takes at most glob × path steps. */
export function matchesGlob(glob: Glob, names: readonly string[]): boolean {
  let at = 0;
  let index = 0;
  let retry: { at: number; index: number } | undefined;
  while (at < glob.length) {
    const wanted = glob[at] ?? "";
    const name = names[index];
    if (wanted === "**") retry = { at: ++at, index };
    else if (name === undefined) return false;
    else if (wanted === name || (wanted.includes("*") && matchesWildcard(wanted, name))) {
      at++;
      index++;
    } else if (retry) {
      at = retry.at;
      index = ++retry.index;
    } else return false;
  }
  return true;
}
