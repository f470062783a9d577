/** A leading "!" names the files to leave out, unless it starts a group such as `!(a)`. */
export function isExclusion(glob: string): boolean {
  return /^!(?!\()/.test(glob);
}

/** How many levels of folders a search for the glob reads. Policy and the scan must agree on it. */
export function depthOf(glob: string): number {
  return isExclusion(glob) || glob.includes("**") ? Infinity : glob.split("/").length;
}

export const WILD: RegExp = /[*?[\]{}()\\|]/;

/** Whether the glob spells a file's name out, at whatever depth. */
export function isPlainName(glob: string): boolean {
  return !isExclusion(glob) && !WILD.test(glob.replace(/^\*\*\//, ""));
}
