import { LRUCache } from "lru-cache";
import type { SourceFile } from "typescript/ast";
import { UsageError } from "../../core/errors.ts";
import type { Compiled, Compiler } from "../adapter.ts";
import type { ScriptRequest } from "../engine.ts";
import { pastedCharacterHint } from "../pasted.ts";
import { importRefusal, isNodeModule } from "./advice.ts";
import { type Checked, Checker, CheckTimeout, type Job, type Setting } from "./checker.ts";
import type { CompiledScript } from "./compiled.ts";
import { declarationsFor } from "./declarations.ts";
import { emit, type Emitted } from "./emit.ts";
import { complaintsIn } from "./esbuild.ts";
import { isListed, Libraries, type Library } from "./libraries.ts";
import { type Namespace, namespaceOf } from "./namespace.ts";
import { type Problem, refusal, typeProblems } from "./problems.ts";
import { importsOf, unwrap } from "./syntax.ts";

const WITHOUT_PACKAGES: Setting = { key: "", folder: "/perdure", packages: [] };
const KEPT_SURFACES = 16;

/** esbuild refuses a few things that TypeScript's parser takes. Its lines are the source's. */
function emitProblems(error: unknown, source: string): Problem[] {
  const lines = source.split("\n");
  return complaintsIn(error).map(({ text, location }) => {
    const before = lines.slice(0, (location?.line ?? 1) - 1);
    return { message: text, position: before.reduce((sum, line) => sum + line.length + 1, 0) };
  });
}

class TypeScriptCompiler implements Compiler {
  readonly #libraries = new Libraries();
  readonly #namespaces = new LRUCache<string, Namespace>({ max: KEPT_SURFACES });
  #checker: Checker | undefined;
  #closed = false;

  async compile(request: ScriptRequest): Promise<Compiled> {
    try {
      return await this.#compile(request);
    } catch (error) {
      if (!(error instanceof CheckTimeout || error instanceof RangeError)) throw error;
      const message = "The script is too complex to check. Simplify its types and its most deeply nested expressions.";
      return { ok: false, error: { name: "TypeCheckError", message } };
    }
  }

  async warm(): Promise<void> {
    const { file } = await this.#check({ source: "", declarations: "", setting: WITHOUT_PACKAGES });
    await emit(file, "");
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#checker?.close();
  }

  async #compile(request: ScriptRequest): Promise<Compiled> {
    const { surface, workspace } = request;
    const source = unwrap(request.source).toWellFormed();
    const refuse = (name: string, problems: Problem[]): Compiled => ({
      ok: false,
      error: refusal(name, problems, source),
    });
    const namespace = this.#namespaces.get(surface.id) ?? namespaceOf(surface.functions);
    this.#namespaces.set(surface.id, namespace);
    const declarations = declarationsFor(namespace, source);
    let emitted: Promise<Emitted> | undefined;
    const meanwhile = (parsed: SourceFile): void => void (emitted ??= emit(parsed, source)).catch(() => {});
    const { file, syntactic, ...checked } = await this.#check({
      source,
      declarations,
      setting: WITHOUT_PACKAGES,
      meanwhile,
    });
    const misparsed = syntactic.map(({ pos, text }) => ({
      position: pos,
      message: `${text} ${pastedCharacterHint(source[pos]) ?? ""}`.trim(),
    }));
    if (misparsed.length > 0) return refuse("SyntaxError", misparsed);

    const { libraries, refused } = await this.#import(file, request);
    if (refused.length > 0) return refuse("ImportError", refused);
    const packages = Object.keys(libraries).sort();
    const key = JSON.stringify([workspace, packages.map((name) => [name, libraries[name]!.hash])]);
    const { semantic } =
      packages.length > 0
        ? await this.#check({ source, declarations, setting: { key, folder: workspace, packages } })
        : checked;
    const problems = typeProblems(semantic, { file, namespace, directOnly: surface.directOnly });
    if (problems.length > 0) return refuse("TypeCheckError", problems);

    try {
      const compiled: CompiledScript = {
        ...(await (emitted ??= emit(file, source))),
        libraries,
        aliases: namespace.aliases,
        workspace,
        edition: 2,
      };
      return { ok: true, compiled };
    } catch (error) {
      return refuse("SyntaxError", emitProblems(error, source));
    }
  }

  async #import(
    file: SourceFile,
    { settings, workspace }: ScriptRequest,
  ): Promise<{ libraries: Record<string, Library>; refused: Problem[] }> {
    const libraries: Record<string, Library> = {};
    const refused: Problem[] = [];
    for (const { name, position } of importsOf(file)) {
      if (isNodeModule(name)) continue;
      try {
        if (!isListed(name, settings.imports)) throw new UsageError(importRefusal(name, settings.imports));
        libraries[name] = await this.#libraries.get(name, workspace);
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        refused.push({ position, message: error.message });
      }
    }
    return { libraries, refused };
  }

  /** A server that died is replaced, and the check is tried once more. */
  async #check(job: Job, retries = 1): Promise<Checked> {
    if (this.#closed) throw new Error("The sandbox is closed.");
    if (!this.#checker || this.#checker.closed) this.#checker = new Checker();
    const checker = this.#checker;
    try {
      return await checker.check(job);
    } catch (error) {
      checker.close();
      if (retries === 0 || error instanceof CheckTimeout) throw error;
      return this.#check(job, retries - 1);
    }
  }
}

export function createCompiler(): Compiler {
  return new TypeScriptCompiler();
}
