import type { ChildProcess } from "node:child_process";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { SourceFile } from "typescript/ast";
import { API, type Diagnostic, ModuleDetectionKind, ModuleKind, ScriptTarget, type Snapshot } from "typescript/async";
import { createFileSystemWithLib } from "typescript/fs";
import { AMBIENT } from "./ambient.ts";

// TypeScript's API asks for this function, which Node has only from 20.16.
process.getBuiltinModule ??= createRequire(import.meta.url);

/** Where a script is checked. Packages' types are looked for from `folder`, and `packages` are read ahead. */
export interface Setting {
  /** Changes whenever the packages' contents do. */
  key: string;
  folder: string;
  packages: string[];
}

export interface Job {
  source: string;
  /** The types of the functions that it calls. */
  declarations: string;
  setting: Setting;
  /** Starts work that needs only the parsed script, to overlap the check. */
  meanwhile?(file: SourceFile): void;
}

export interface Checked {
  file: SourceFile;
  syntactic: readonly Diagnostic[];
  semantic: readonly Diagnostic[];
}

export class CheckTimeout extends Error {}

const TIME_LIMIT_MS = 30_000;
const KEPT_SETTINGS = 8;
const KEPT_DECLARATIONS = 16;
const COMPILER_OPTIONS = {
  strict: true,
  useUnknownInCatchVariables: false,
  allowUnreachableCode: true,
  skipLibCheck: true,
  target: ScriptTarget.ESNext,
  module: ModuleKind.Preserve,
  moduleDetection: ModuleDetectionKind.Force,
  lib: ["lib.es2024.d.ts"],
  types: [],
};

function filesIn(folder: string): Record<"ambient" | "functions" | "packages" | "script", string> {
  const file = (name: string): string => join(folder, `.perdure-${name}.ts`);
  return {
    ambient: file("ambient.d"),
    functions: file("functions.d"),
    packages: file("packages"),
    script: file("script"),
  };
}

/** The server reuses a snapshot's program if one file has changed, and builds it afresh if more have. */
function withFile(snapshot: Snapshot, path: string, text: string): Promise<Snapshot> {
  return snapshot.update({ fileSystem: { kind: "layer", files: { [path]: text } }, ensurePrograms: true });
}

/** One TypeScript server. Its files exist only in its memory. Each check is a short-lived branch of a warm snapshot. */
export class Checker {
  readonly #api = new API({ cwd: "/" });
  readonly #bases = new LRUCache<string, Promise<Snapshot>, Setting>({
    max: KEPT_SETTINGS,
    memoMethod: (_key, _stale, { context }) => this.#createBase(context),
    dispose: (base) => void base.then((unused) => unused.dispose()).catch(() => {}),
  });
  /** Bases with the types of some functions. A check takes its own out, so that none is disposed of while in use. */
  readonly #declared = new LRUCache<string, Snapshot>({
    max: KEPT_DECLARATIONS,
    dispose: (unused, _key, reason) => void (reason === "delete" || unused.dispose().catch(() => {})),
  });
  readonly #failures = new Set<(error: Error) => void>();
  #closed = false;

  /** A closed checker is of no more use: its server has died or was stopped. */
  get closed(): boolean {
    return this.#closed;
  }

  check(job: Job): Promise<Checked> {
    // The API leaves requests pending for ever when its server dies.
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        reject(new CheckTimeout());
        this.close();
      }, TIME_LIMIT_MS);
      const forget = (): void => {
        clearTimeout(timer);
        this.#failures.delete(fail);
      };
      const fail = (error: Error): void => {
        forget();
        reject(error);
      };
      this.#failures.add(fail);
      this.#check(job).then(resolve, reject).finally(forget);
    });
  }

  close(): void {
    this.#closed = true;
    for (const fail of this.#failures) fail(new Error("The type checker stopped."));
    const server = this.#server();
    this.#api.close().catch(() => {});
    server?.kill("SIGKILL");
  }

  /** The API has no public way to notice its server's death, or to stop a check that runs away. */
  #server(): ChildProcess | undefined {
    return (this.#api as unknown as { client: { process?: ChildProcess } }).client.process;
  }

  async #check({ source, declarations, setting, meanwhile }: Job): Promise<Checked> {
    const { script, functions } = filesIn(setting.folder);
    const base = await this.#bases.memo(setting.key, { context: setting });
    const server = this.#server();
    if (server?.listenerCount("exit") === 0) server.once("exit", () => this.close());
    const key = `${base.id} ${declarations}`;
    const kept = this.#declared.get(key);
    this.#declared.delete(key);
    const declared = kept ?? (await withFile(base, functions, declarations));
    const snapshot = await withFile(declared, script, source);
    try {
      const { program } = snapshot.getProjects()[0]!;
      const [[file, syntactic], semantic] = await Promise.all([
        Promise.all([program.getSourceFile(script), program.getSyntacticDiagnostics(script)]).then((parsed) => {
          meanwhile?.(parsed[0]!);
          return parsed;
        }),
        // The API sends the requests of one turn of the event loop together, and gets their answers together.
        nextTurn().then(() => program.getSemanticDiagnostics(script)),
      ]);
      return { file: file!, syntactic, semantic };
    } finally {
      snapshot.dispose().catch(() => {});
      this.#declared.set(key, declared);
    }
  }

  #createBase({ folder, packages }: Setting): Promise<Snapshot> {
    const paths = filesIn(folder);
    const files = {
      [paths.ambient]: AMBIENT,
      [paths.functions]: "",
      [paths.packages]: packages.map((name) => `import ${JSON.stringify(name)};`).join("\n"),
      [paths.script]: "",
    };
    // Some packages bring Node's types, which would promise what scripts do not have.
    const removedPaths = [join(folder, "node_modules/@types/node")];
    return this.#api.createSnapshot({
      fileSystem:
        packages.length > 0 ? { kind: "layer", files, removedPaths } : createFileSystemWithLib(Object.entries(files)),
      createPrograms: [{ rootFiles: Object.keys(files), compilerOptions: COMPILER_OPTIONS }],
    });
  }
}
