// The file tools are written for this machine's disk. To run one on a hosted workspace, the part that it will look at is
// laid out in a folder here, under the same paths. A file has its size but no content, until that is asked for.
import * as fs from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import { LRUCache } from "lru-cache";
import { realPath } from "../../../core/host/files/real-path.ts";
import { makePrivateFolder } from "../../../core/host/paths.ts";
import type { HostedGuest, SandboxRecord } from "../../../core/host/sandboxes/contract.ts";
import { type GuestEntry, type Listing, listEntries, MAX_ENTRIES } from "../../../core/host/sandboxes/guest/files.ts";
import { isInside } from "../../../core/policy/globs.ts";
import { plural } from "../../../core/text.ts";
import { type Overlay, type SessionContext, ToolError } from "../../engine/tool.ts";
import { fileError } from "../files/errors.ts";
import { awakeSandbox } from "../processes/session-sandbox.ts";
import { inBatches, MAX_COPIED_BYTES } from "../processes/furnish.ts";

const MAX_LINK_ROUNDS = 8;
const PATHS_AT_ONCE = 300;

const downloaded = new LRUCache<string, Buffer>({
  maxSize: 64 * 2 ** 20,
  sizeCalculation: ({ length }) => length + 500,
});

const isOfType = ({ mode }: GuestEntry, type: number): boolean => (mode & fs.constants.S_IFMT) === type;
export const isFile = (entry: GuestEntry): boolean => isOfType(entry, fs.constants.S_IFREG);

/** The path, and each folder above it, outermost first. */
export function pathsDownTo(path: string): string[] {
  return path === "/" ? [] : [...pathsDownTo(dirname(path)), path];
}

/** What has been fetched is kept in memory, so it can be laid out again after `clear` with no request. */
export class Copy {
  readonly guest: HostedGuest;
  readonly entries = new Map<string, GuestEntry>();
  readonly contents = new Map<string, Buffer>();
  readonly #record: SandboxRecord;
  readonly #asked = new Set<string>();
  #unlaid = new Set<string>();
  #root: string | undefined;

  private constructor(record: SandboxRecord, guest: HostedGuest) {
    this.#record = record;
    this.guest = guest;
  }

  static async of(session: SessionContext): Promise<Copy> {
    const { record, sandbox } = await awakeSandbox(session);
    return new Copy(record, sandbox as HostedGuest);
  }

  /** Where the guest's `/` is. */
  get root(): string {
    if (this.#root) return this.#root;
    this.#root = realPath(fs.mkdtempSync(`${makePrivateFolder(join(this.#record.folder, "copies"))}/`));
    // A search looks upwards for a repository's ignore files, and must stop here.
    fs.mkdirSync(join(this.#root, ".git"));
    return this.#root;
  }

  local(path: string): string {
    return join(this.root, path);
  }

  inGuest(local: string): string {
    if (!isInside(local, this.root))
      throw new ToolError("The path leads above /. Give it from the workspace.", "EINVAL");
    return resolve("/", relative(this.root, local));
  }

  /** Where a path leads through the links that are known. */
  follow(path: string, links = 0): string {
    const link = pathsDownTo(path).find((each) => this.entries.get(each)?.target);
    if (!link || links > MAX_LINK_ROUNDS) return path;
    return this.follow(join(this.entries.get(link)?.target as string, relative(link, path)), links + 1);
  }

  /** Fetches these entries, the folders above them, and what the links among them all lead to. */
  async fetch(listings: Listing[]): Promise<void> {
    for (let round = 0; round < MAX_LINK_ROUNDS; round++) {
      const links = [...this.entries.values()].flatMap(({ target }) => (target ? { path: target } : []));
      const wanted = [...listings, ...links].flatMap((listing): Listing[] => {
        const path = this.follow(listing.path);
        return [...pathsDownTo(path).map((above) => ({ path: above })), { ...listing, path }];
      });
      const fresh = wanted.filter(({ path, depth = 0, closed = [] }) => {
        const key = `${depth} ${closed.length} ${path}`;
        return !(depth === 0 && this.entries.has(path)) && !this.#asked.has(key) && this.#asked.add(key);
      });
      if (fresh.length === 0) return;
      for (let start = 0; start < fresh.length; start += PATHS_AT_ONCE) {
        for (const entry of await listEntries(this.guest, fresh.slice(start, start + PATHS_AT_ONCE))) {
          // One that was reached through a link comes again in the next round, under its own path.
          const folder = dirname(entry.path);
          if (this.entries.has(entry.path) || this.follow(folder) !== folder) continue;
          this.entries.set(entry.path, entry);
          this.#unlaid.add(entry.path);
        }
      }
      if (this.entries.size > MAX_ENTRIES) throw tooMuch(plural(MAX_ENTRIES, "file"));
    }
  }

  /** Fetches the content of those that are files. Returns the ones that could not be read. */
  async fill(paths: string[]): Promise<string[]> {
    const files = [...new Set(paths.map((path) => this.follow(path)))]
      .flatMap((path) => this.entries.get(path) ?? [])
      .filter((entry) => isFile(entry) && !this.contents.has(entry.path));
    if (files.reduce((sum, { size }) => sum + size, 0) > MAX_COPIED_BYTES)
      throw tooMuch(`${MAX_COPIED_BYTES / 2 ** 20} MB`);
    const keyOf = ({ path, version }: GuestEntry): string => `${this.#record.id} ${version} ${path}`;
    for (const entry of files) this.put(entry.path, downloaded.get(keyOf(entry)));
    for (const batch of inBatches(files.filter(({ path }) => !this.contents.has(path)))) {
      const contents = await this.guest.download(batch.map(({ path }) => path));
      for (const [index, entry] of batch.entries()) {
        this.put(entry.path, contents[index]);
        // Where times are told in whole seconds, a version can miss a change.
        if (!entry.version.includes(".000000000")) downloaded.set(keyOf(entry), contents[index]);
      }
    }
    return files.map(({ path }) => path).filter((path) => !this.contents.has(path));
  }

  /** As `fill`, for a file that the call names. */
  async fillNamed(path: string): Promise<void> {
    if ((await this.fill([path])).length > 0)
      throw fileError("EACCES", path, "the sandbox could not read it. Check its mode");
  }

  put(path: string, content: Buffer | undefined): void {
    if (!content) return;
    this.contents.set(path, content);
    this.#unlaid.add(path);
  }

  /** Brings the folder up to date. Every link in it leads to a path inside it, so no tool can leave it. */
  lay(): void {
    const entries = [...this.#unlaid].sort().flatMap((path) => (path === "/" ? [] : (this.entries.get(path) ?? [])));
    this.#unlaid.clear();
    for (const entry of entries) {
      const { path, mode, size, target } = entry;
      const local = this.local(path);
      if (isOfType(entry, fs.constants.S_IFDIR)) fs.mkdirSync(local, { recursive: true, mode: mode | 0o700 });
      else if (target !== undefined || isFile(entry)) {
        fs.mkdirSync(dirname(local), { recursive: true });
        fs.rmSync(local, { force: true });
        if (target !== undefined) fs.symlinkSync(this.local(target), local);
        else {
          fs.writeFileSync(local, this.contents.get(path) ?? "");
          if (!this.contents.has(path)) fs.truncateSync(local, size);
          fs.chmodSync(local, mode & 0o777);
        }
      }
    }
    for (const { path, modified } of entries)
      if (fs.existsSync(this.local(path))) fs.lutimesSync(this.local(path), modified, modified);
  }

  clear(): void {
    if (this.#root) fs.rmSync(this.#root, { recursive: true, force: true });
    this.#root = undefined;
    this.#unlaid = new Set(this.entries.keys());
  }

  /** The session as the tools are to see it: with every place that it names moved into the copy. */
  sessionOf<Session extends SessionContext>(session: Session): Session {
    this.lay();
    const { workspace, home, scratch, settings, env, overlay } = session;
    const moveRule = (rule: string): string => rule.replace(/^([^(/]*\(|)(=?)(?=\/)/, (start) => start + this.root);
    const policy = Object.entries(settings.policy).map(([name, value]) => [
      name,
      Array.isArray(value) ? value.map(moveRule) : value,
    ]);
    return {
      ...session,
      workspace: this.local(workspace),
      home: this.local(realPath(home)),
      scratch: this.local(scratch),
      folder: this.local(".git"),
      readable: [],
      env: { HOME: this.local(env.HOME || homedir()) },
      rules: session.rules.map(moveRule),
      settings: { ...settings, policy: Object.fromEntries(policy) },
      overlay: overlay && moveOverlay(overlay, (path) => this.local(path)),
    };
  }
}

export function moveOverlay(overlay: Overlay, move: (path: string) => string): Overlay {
  return new Map(
    Array.from(overlay, ([path, change]) => [
      move(path),
      change.kind === "moved" ? { ...change, from: move(change.from) } : change,
    ]),
  );
}

function tooMuch(limit: string): ToolError {
  return new ToolError(`This would fetch over ${limit} from the sandbox. Name less, or use a command there.`, "E2BIG");
}
