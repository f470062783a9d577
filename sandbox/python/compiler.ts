import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { builtFile } from "../../core/host/paths.ts";
import type { Compiled, Compiler } from "../adapter.ts";
import { SandboxDied, type ScriptRequest } from "../engine.ts";
import type { CompileRequest } from "./compiler-process.ts";

const TIME_LIMIT_MS = 30_000;
const CRASHES = ["SIGSEGV", "SIGABRT", "SIGBUS", "SIGILL"];

/** The checker is native code that blocks and can crash, so it has a process of its own and takes one script at a time. */
class PythonCompiler implements Compiler {
  #child: ChildProcess | undefined;
  #surfaceId: string | undefined;
  #queue: Promise<unknown> = Promise.resolve();

  compile(request: ScriptRequest): Promise<Compiled> {
    const compiled = this.#queue.then(() => this.#send(request));
    this.#queue = compiled.catch(() => {});
    return compiled;
  }

  async close(): Promise<void> {
    const child = this.#child;
    child?.ref();
    if (child?.kill("SIGKILL")) await once(child, "exit");
  }

  #start(): ChildProcess {
    const options = { env: {}, execArgv: [], stdio: ["ignore", "ignore", "ignore", "ipc"] } satisfies Parameters<
      typeof fork
    >[2];
    const child = fork(builtFile("sandbox/python/compiler-process.js"), [], options);
    child.unref();
    child.channel?.unref();
    const forget = (): void => void (this.#child === child && (this.#child = undefined));
    this.#surfaceId = undefined;
    return child.on("exit", forget).on("error", forget);
  }

  #send({ language, source, surface, settings }: ScriptRequest): Promise<Compiled> {
    const child = (this.#child ??= this.#start());
    const request: CompileRequest = { language, source, imports: settings.imports };
    if (surface.id !== this.#surfaceId) request.surface = surface;
    this.#surfaceId = surface.id;
    return new Promise((resolve, reject) => {
      let late = false;
      const timer = setTimeout(() => (late = child.kill("SIGKILL")), TIME_LIMIT_MS);
      const done = (): void => {
        clearTimeout(timer);
        child.off("message", answered).off("exit", ended).off("error", ended);
      };
      const answered = (compiled: Compiled): void => {
        done();
        resolve(compiled);
      };
      const ended = (cause: unknown, signal?: string | null): void => {
        done();
        if (!late && !CRASHES.includes(signal ?? "")) {
          return reject(new SandboxDied(`The Python checker stopped (${signal ?? cause}).`, false));
        }
        const message = "The script is too large or too deeply nested to check. Split it, or move its data to a file.";
        resolve({ ok: false, error: { name: "TypeCheckError", message } });
      };
      child.on("message", answered).on("exit", ended).on("error", ended).send(request);
    });
  }
}

export function createCompiler(): Compiler {
  return new PythonCompiler();
}
