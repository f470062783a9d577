import type { ChildProcess } from "node:child_process";
import { createRequire } from "node:module";
import { join } from "node:path";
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

/** One TypeScript server. Its files exist only in its memory. Each check is a short-lived branch of a warm snapshot. */
export class Checker {
  readonly #api = new API({ cwd: "/" });
  readonly #bases = new LRUCache<string, Promise<Snapshot>, Setting>({
    max: KEPT_SETTINGS,
    memoMethod: (_key, _stale, { context }) => this.#createBase(context),
    dispose: (base) => void base.then((unused) => unused.dispose()).catch(() => {}),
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
    const files = { [script]: source, [functions]: declarations };
    const snapshot = await base.update({ fileSystem: { kind: "layer", files }, ensurePrograms: true });
    try {
      const { program } = snapshot.getProjects()[0]!;
      const [file, syntactic] = await Promise.all([
        program.getSourceFile(script),
        program.getSyntacticDiagnostics(script),
      ]);
      const semantic = program.getSemanticDiagnostics(script);
      // The API sends its requests from a setImmediate callback. This one runs after it, when they are on their way.
      if (meanwhile) setImmediate(meanwhile, file!);
      return { file: file!, syntactic, semantic: await semantic };
    } finally {
      snapshot.dispose().catch(() => {});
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
