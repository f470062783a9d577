// The file operations of a hosted guest, besides its provider's own upload and download.
import { resolve } from "node:path";
import type { Guest } from "../contract.ts";
import { quote } from "../shell.ts";
import { LASTING } from "./commands.ts";

export interface GuestEntry {
  path: string;
  /** With the bits of its type. */
  mode: number;
  size: number;
  modified: Date;
  /** Changes when the file does. */
  version: string;
  /** Where a link leads. */
  target?: string;
}

/** An entry, and those up to `depth` levels below it. Folders with a name in `closed` are listed but not entered. */
export type Listing = { path: string; depth?: number; closed?: string[] };

export const MAX_ENTRIES = 200_000;

const VERSION = "%i,%s,%z";
/** No path holds two slashes in a row, so they end a field. */
const DESCRIBE = `stat -c "%f %s %Y ${VERSION}//%n//" "$@"; for each; do [ -L "$each" ] && printf "link//%s//%s//\\n" "$each" "$(readlink "$each")"; done; true`;

/** Leaves out what does not exist. It stops soon after `MAX_ENTRIES`. */
export async function listEntries(guest: Guest, listings: Listing[]): Promise<GuestEntry[]> {
  const finds = listings.flatMap(({ path, depth = 0, closed = [] }) => {
    if (depth === 0) return [];
    const levels = `-mindepth 1 ${depth === Infinity ? "" : `-maxdepth ${depth}`}`;
    const prune = closed.map((name) => `-name ${quote(name)} -prune -o`).join(" ");
    return `find ${quote(path)} ${levels} \\( ${prune} -name '*' \\) -exec sh -c ${quote(DESCRIBE)} sh {} +`;
  });
  const own = `set -- ${quote(...listings.map(({ path }) => path))}; ${DESCRIBE}`;
  const text = await guest.exec(`{ ${[own, ...finds].join("\n")}\n} 2>/dev/null | head -n ${2 * MAX_ENTRIES + 2}`);
  const entries = new Map<string, GuestEntry>();
  for (const record of text.split("//\n")) {
    const [facts = "", name, ...rest] = record.split("//");
    if (name === undefined) continue;
    // The guest's word is not trusted, so each path is made plain.
    const path = resolve("/", name);
    const [mode = "", size, seconds, ...version] = facts.split(" ");
    const link = facts === "link" && entries.get(path);
    if (link) link.target = resolve(path, "..", rest.join("/"));
    else {
      const modified = new Date(Number(seconds) * 1000);
      entries.set(path, {
        path,
        mode: Number.parseInt(mode, 16),
        size: Number(size),
        modified,
        version: version.join(" "),
      });
    }
  }
  return [...entries.values()];
}

export async function readPartInGuest(guest: Guest, path: string, offset: number, length: number): Promise<Buffer> {
  return Buffer.from(
    await guest.exec(`tail -c +${offset + 1} < ${quote(path)} | head -c ${length} | base64`),
    "base64",
  );
}

/** The content of a `write` or an `append` is uploaded here first, in pieces that join in the order of their offsets. */
export const stagedPiece = (key: string, offset = 0): string =>
  `${LASTING}/staged/${key}.${String(offset).padStart(16, "0")}`;

export type Change =
  /** With `over`, only if the file still has that version, or for "" is still missing. `temporary` lies beside it. */
  | { kind: "write"; path: string; temporary: string; bytes: number; mode: number; over?: string }
  | { kind: "append"; path: string; mode: number }
  | { kind: "mkdir" | "chmod"; path: string; mode: number }
  | { kind: "move"; path: string; to: string }
  | { kind: "remove"; path: string; recursive: boolean }
  /** Does nothing, so that a change with the same key no longer can. */
  | { kind: "revoke" };

export type ChangeResult = { state: "done" | "conflict" | "revoked" | "unknown" } | { state: "failed"; said: string };

const EXIT = { conflict: 100, revoked: 101 };

function stepsOf(change: Change): string {
  if (change.kind === "revoke") return `exit ${EXIT.revoked}`;
  const path = quote(change.path);
  const mode = "mode" in change ? (change.mode & 0o7777).toString(8) : "";
  const makeFolder = `mkdir -p ${quote(resolve(change.path, ".."))}`;
  switch (change.kind) {
    case "write": {
      const isUnchanged = `[ "$(stat -c ${VERSION} ${path} 2>/dev/null)" = ${quote(change.over ?? "")} ]`;
      return `temporary=${quote(change.temporary)}; trap 'rm -f "$temporary"' EXIT
        ${makeFolder}; cat $staged.* > "$temporary"; chmod ${mode} "$temporary"
        [ $(wc -c < "$temporary") = ${change.bytes} ] || { echo A part of the content did not arrive; exit 1; }
        ${change.over === undefined ? "" : `${isUnchanged} || exit ${EXIT.conflict}`}
        mv -f "$temporary" ${path}`;
    }
    case "append":
      return `${makeFolder}; [ -e ${path} ] || { true >> ${path}; chmod ${mode} ${path}; }; cat $staged.* >> ${path}`;
    case "mkdir":
      return `mkdir -p -m ${mode} ${path}`;
    case "chmod":
      return `chmod ${mode} ${path}`;
    case "move":
      return `mv -fT ${path} ${quote(change.to)}`;
    case "remove":
      return change.recursive
        ? `rm -rf ${path}`
        : `if [ -d ${path} ] && [ ! -L ${path} ]; then rmdir ${path}; else rm -f ${path}; fi`;
  }
}

/** Of all calls with one key, the first acts, and the others get its result. */
export async function applyChange(guest: Guest, key: string, change: Change): Promise<ChangeResult> {
  const [, code, said = ""] =
    /^(\d+)\n(.*)$/s.exec(
      await guest.exec(`folder=${LASTING}/changes/${key} staged=${LASTING}/staged/${key}
mkdir -p ${LASTING}/changes
if mkdir $folder 2>/dev/null; then
  said=$(exec 2>&1; set -e; ${stepsOf(change)})
  code=$?
  rm -f $staged.*
  printf '%s\\n%s' $code "$said" > $folder/part && mv $folder/part $folder/result
fi
for _ in $(seq 100); do cat $folder/result 2>/dev/null && break; sleep 0.1; done`),
    ) ?? [];
  if (code === undefined) return { state: "unknown" };
  if (code === "0") return { state: "done" };
  if (Number(code) === EXIT.conflict) return { state: "conflict" };
  return Number(code) === EXIT.revoked ? { state: "revoked" } : { state: "failed", said };
}

/** Makes folders for the guest's user, by way of `sudo` where that user is not root. */
export async function makeFolders(guest: Guest, paths: string[]): Promise<void> {
  const asRoot = 'mkdir -p "$0" && chown "$1" "$0" && up=$0 && while up=${up%/*}; [ "$up" ]; do chmod a+x "$up"; done';
  await guest.exec(`for path in ${quote(...paths, LASTING, `${LASTING}/channels`)}; do
  { mkdir -p "$path" && [ -w "$path" ]; } 2>/dev/null || sudo -n sh -c ${quote(asRoot)} "$path" "$(id -u):$(id -g)" || exit
done`);
}
