import { basename, resolve } from "node:path";
import { depthOf } from "../files/glob-depth.ts";
import { isFolderAt } from "../files/paths.ts";
import type { Search } from "../files/search-thread.ts";
import { runSearch } from "../files/searcher.ts";
import { type Copy, pathsDownTo } from "./copy.ts";

/** They are large and nearly always ignored, so their content is fetched only once they turn out not to be. */
const USUALLY_IGNORED = ["node_modules", ".venv", "venv", "target", "build", "dist", ".next", ".cache"];
const IGNORE_FILES = [".gitignore", ".git/info/exclude"];

/** Brings into the copy all that a search will look at. */
export async function fetchForSearch(copy: Copy, search: Search, signal: AbortSignal): Promise<void> {
  const root = copy.inGuest(search.root);
  const depth = depthOf(search.glob);
  const above = pathsDownTo(root).flatMap((folder) => IGNORE_FILES.map((name) => `${folder}/${name}`));
  const layWithIgnoreFiles = async (): Promise<void> => {
    await copy.fill([...above, ...[...copy.entries.keys()].filter((path) => basename(path) === ".gitignore")]);
    copy.lay();
  };
  const find = async (changes: Partial<Search>): Promise<string[]> => {
    const found = (await runSearch({ ...search, overlay: undefined, ...changes }, signal)) as string[];
    return found.map((path) => copy.inGuest(resolve(search.session.workspace, path)));
  };

  const deferred = search.hide === "nothing" || depth !== Infinity ? [] : USUALLY_IGNORED;
  await copy.fetch([{ path: root, depth, closed: [".git", ...deferred] }, ...above.map((path) => ({ path }))]);
  await layWithIgnoreFiles();
  if (deferred.length > 0) {
    const unignored = await find({ glob: `**/{${deferred.join()}}`, folders: true, grep: undefined });
    await copy.fetch(unignored.map((path) => ({ path, depth, closed: [".git"] })));
    await layWithIgnoreFiles();
  }
  if (!search.grep) return;
  if (isFolderAt(search.root)) await copy.fill(await find({ namesOnly: true }));
  else await copy.fillNamed(root);
  copy.lay();
}
