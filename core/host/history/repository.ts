import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../../errors.ts";
import { oneLine, tailOf } from "../../text.ts";
import { makePrivateFolder } from "../paths.ts";
import { hashOf } from "../store/records.ts";

const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;

const CONFIG = `[core]
repositoryformatversion = 0
filemode = true
symlinks = true
protectNTFS = false
looseCompression = 1
logAllRefUpdates = false
[user]
name = Perdure
email = perdure@localhost
`;

/** These outrank every .gitattributes in the workspace, so no line end is converted and no filter runs. */
const ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding\n";

interface GitOptions {
  input?: string;
  /** Default: one that does not exist, and so is empty. */
  index?: string;
  /** Default: the repository's own folder, for commands that read no file of the workspace. */
  workTree?: string;
}

/**
 * The Git repository, under the home, that holds one workspace's snapshots. It reads none of the user's Git settings.
 * Text to and from it has one character for each byte, so that file names in any encoding survive.
 */
export class Repository {
  readonly folder: string;
  readonly workspace: string;
  readonly #signal: AbortSignal | undefined;

  constructor(home: string, workspace: string, signal?: AbortSignal) {
    this.folder = join(home, "snapshots", hashOf(workspace).slice(0, 24));
    this.workspace = workspace;
    this.#signal = signal;
  }

  get exists(): boolean {
    return existsSync(join(this.folder, "HEAD"));
  }

  /** The index of the newest snapshot, which tells what has changed since. */
  get lastIndex(): string {
    return join(this.folder, "index");
  }

  async create(): Promise<void> {
    if (this.exists) return;
    // Fails early if git is missing, since a later delete could not clear a repository without it.
    await this.git(["--version"], { workTree: this.workspace });
    const staged = makePrivateFolder(`${this.folder}.${randomUUID()}`);
    try {
      for (const name of ["objects", "refs", "info"]) mkdirSync(join(staged, name));
      const files = { HEAD: "ref: refs/heads/none\n", config: CONFIG, "info/attributes": ATTRIBUTES };
      for (const [name, text] of Object.entries(files)) writeFileSync(join(staged, name), text);
      renameSync(staged, this.folder);
    } catch (error) {
      rmSync(staged, { recursive: true, force: true });
      if (!this.exists) throw error;
    }
  }

  /** Each piece of work has an index of its own, so none waits for a lock and a kill leaves none behind. */
  async withIndex<Result>(use: (index: string) => Promise<Result>): Promise<Result> {
    const index = join(this.folder, `index.${randomUUID()}`);
    try {
      return await use(index);
    } finally {
      for (const file of [index, `${index}.lock`]) rmSync(file, { force: true });
    }
  }

  /** For a command that ends each item with a zero byte. */
  async list(args: string[], options?: GitOptions): Promise<string[]> {
    return (await this.git(args, options)).split("\0").slice(0, -1);
  }

  git(args: string[], { input = "", index, workTree = this.folder }: GitOptions = {}): Promise<string> {
    const env = {
      PATH: process.env.PATH,
      HOME: this.folder,
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_ATTR_NOSYSTEM: "1",
      GIT_DIR: this.folder,
      GIT_WORK_TREE: workTree,
      GIT_INDEX_FILE: index ?? join(this.folder, "no-index"),
    };
    return new Promise((resolve, reject): void => {
      const child = spawn("git", args, { cwd: workTree, env, signal: this.#signal });
      let output = "";
      let complaint = "";
      child.stdout.setEncoding("latin1").on("data", (text: string): void => {
        output += text;
        if (output.length <= MAX_OUTPUT_BYTES) return;
        reject(new Error("the workspace has too many files"));
        child.kill();
      });
      child.stderr.setEncoding("utf8").on("data", (text: string) => (complaint = tailOf(complaint + text, 300)));
      child.stdin.on("error", () => {}).end(input, "latin1");
      child.on("error", (error): void => {
        const missing = existsSync(workTree) ? "git is not installed" : `${workTree} does not exist`;
        reject(codeOf(error) === "ENOENT" ? new Error(missing) : error);
      });
      child.on("close", (code) =>
        code === 0 ? resolve(output) : reject(new Error(`git: ${oneLine(complaint, 300)}`)),
      );
    });
  }
}

/** Snapshots under this prefix live for as long as the session does. */
export function refsOf(traceId: string): string {
  return `refs/sessions/${traceId}`;
}
