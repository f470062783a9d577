import { statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { kindByExtension } from "./attachments.ts";

interface Mentions {
  /** Each file once, with its name as it was typed. */
  files: { path: string; name: string }[];
  warnings: string[];
}

/** An `@` that starts a word, so not the one in an e-mail address. */
const MENTION = /(?<=^|[\s([{"'“‘,;:，：（、。])@(?=\S)/g;
const QUOTED = /^(?:"([^"]+)"|'([^']+)'|“([^”]+)”)/;
/** A name may end before any of these. Spaces that macOS puts in screenshots' names are not among them. */
const NAME_ENDS = /[ \t,;:!?)\]}"'”’，。：；！？）、]|\.(?!\w)|$/g;
const MAX_NAME = 1024;
const MAX_ENDINGS = 24;

/** A mention is an attachment only if it names a file, which leaves `@scope/package` and `@someone` as text. */
export function findMentions(text: string, folder: string): Mentions {
  const files = new Map<string, string>();
  const warnings = new Set<string>();
  for (const { index } of text.matchAll(MENTION)) {
    const names = possibleNames(text.slice(index + 1, index + 1 + MAX_NAME).split(/[\r\n]|\s@/, 1)[0] ?? "");
    const name = names.findLast((candidate) => isFile(locate(candidate, folder)));
    if (name) files.set(locate(name, folder), name);
    else if (names[0] && looksLikeFile(names[0])) {
      warnings.add(`There is no file ${names[0]} in ${folder}, so @${names[0]} was sent as plain text.`);
    }
  }
  return { files: [...files].map(([path, name]) => ({ path, name })), warnings: [...warnings] };
}

/** Shortest first. Unquoted names may hold spaces and punctuation, so only the disk can say where one ends. */
function possibleNames(rest: string): string[] {
  const quoted = QUOTED.exec(rest);
  if (quoted) return [quoted[1] ?? quoted[2] ?? quoted[3] ?? ""];
  const names: string[] = [];
  for (const { index } of rest.matchAll(NAME_ENDS)) {
    const name = rest.slice(0, index);
    if (!/(^\.*|\\)$/.test(name)) names.push(name.replace(/\\(\W)/g, "$1"));
    if (names.length === MAX_ENDINGS) break;
  }
  return names;
}

function locate(name: string, folder: string): string {
  return name.startsWith("~/") ? join(homedir(), name.slice(2)) : resolve(folder, name);
}

function isFile(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}

function looksLikeFile(name: string): boolean {
  return (
    kindByExtension(name) !== undefined ||
    /\.(md|txt|csv|log)$|^[^/]+\.(json|ya?ml|py|ts)$|^[.~]+\/.*\.\w+$/i.test(name)
  );
}
