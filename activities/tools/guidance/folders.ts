import { join } from "node:path";
import { isFolder } from "../../../core/host/files/look.ts";
import { realPath } from "../../../core/host/files/real-path.ts";
import type { SessionContext } from "../../engine/tool.ts";
import { AGENT_FOLDERS, namesIn, personalPlaces, type Place, projectPlaces } from "../../engine/toolbox/guidance.ts";

const MAX_DEPTH = 4;
const MAX_FOLDERS = 2000;

/** The `skills` or `commands` folders, in the order in which their names win: the workspace's first, the user's last. */
export function placesOf(kind: "skills" | "commands", session: SessionContext): Place[] {
  const ofProject = projectPlaces(session)
    .reverse()
    .flatMap((place) => AGENT_FOLDERS.map((name) => ({ ...place, folder: join(place.folder, name) })));
  const personal = personalPlaces(session);
  // In a home that is itself a repository, the same folders are the user's own.
  const places = [...ofProject.filter(({ folder }) => !personal.some((own) => own.folder === folder)), ...personal];
  return places.map((place) => ({ ...place, folder: join(place.folder, kind) }));
}

function isPassedOver(name: string): boolean {
  return name.startsWith(".") || name === "node_modules";
}

/** `top` and the folders in it, nearest first. Installers often link them, so links are followed, each once. */
export function foldersIn(top: string, isLeaf: (folder: string) => boolean = () => false): string[] {
  const found = isFolder(top) ? [{ folder: top, depth: 0 }] : [];
  const seen = new Set(found.map(({ folder }) => realPath(folder)));
  for (const { folder, depth } of found) {
    for (const name of depth === MAX_DEPTH || (depth > 0 && isLeaf(folder)) ? [] : namesIn(folder)) {
      const inner = join(folder, name);
      if (found.length > MAX_FOLDERS || isPassedOver(name) || !isFolder(inner) || seen.has(realPath(inner))) continue;
      seen.add(realPath(inner));
      found.push({ folder: inner, depth: depth + 1 });
    }
  }
  return found.map(({ folder }) => folder);
}

/** The files in `top` and its folders. */
export function filesIn(top: string): string[] {
  return foldersIn(top)
    .flatMap((folder) => namesIn(folder).flatMap((name) => (isPassedOver(name) ? [] : join(folder, name))))
    .filter((path) => !isFolder(path));
}
