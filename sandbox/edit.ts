// Prepares an edited script from a recorded one alone, for a replay or a backtest where its tools are not at hand.
import { existsSync } from "node:fs";
import { isJsonObject, type JsonObject } from "../core/json.ts";
import type { ScriptSource } from "../core/session.ts";
import { type FunctionDeclaration, toolName } from "../core/tools.ts";
import { type AskedCall, INTRINSICS, type Prepared, type Program, type Sandbox } from "./engine.ts";

export type Edit = Pick<ScriptSource, "language" | "source">;

interface Recorded {
  program: Program;
  calls: AskedCall[];
  workspace: string;
  imports: string[];
  /** The declarations that are at hand after all, by name. */
  known?: ReadonlyMap<string, FunctionDeclaration>;
}

/** A journal has no schemas. Python needs the parameters' names, so they are taken from the recorded calls. */
function declarationsOf({ program: { functions }, calls, known }: Recorded): FunctionDeclaration[] {
  const used = new Map<string, JsonObject>();
  for (const { name, args } of calls) {
    const properties = used.get(name) ?? {};
    for (const key of isJsonObject(args) ? Object.keys(args) : []) properties[key] = {};
    used.set(name, properties);
  }
  return functions.map((path) => {
    const name = toolName({ path });
    const input = { type: "object", properties: used.get(name) ?? {}, additionalProperties: true };
    return known?.get(name) ?? { path, description: "", input, intrinsic: INTRINSICS.has(name) };
  });
}

/** Checks and compiles an edit with the recorded script's functions, input, seed and limits. */
export async function prepareEdit(sandbox: Sandbox, recorded: Recorded, { language, source }: Edit): Promise<Prepared> {
  const { input, seed, compiled, cpuMs, memoryMb } = recorded.program;
  // Paths in calls are resolved against the workspace as the worker saw it.
  const seen = isJsonObject(compiled) ? compiled.workspace : undefined;
  const workspace = typeof seen === "string" ? seen : recorded.workspace;
  const prepared = await sandbox.prepare({
    language,
    source,
    input,
    seed,
    surface: { id: seed, functions: declarationsOf(recorded), directOnly: [] },
    // On another machine, the packages that it imports are those of the current folder.
    workspace: existsSync(workspace) ? workspace : process.cwd(),
    settings: { imports: recorded.imports, script_cpu_seconds: cpuMs / 1000, script_memory_mb: memoryMb },
  });
  const made = prepared.ok ? prepared.program.compiled : undefined;
  if (isJsonObject(made) && "workspace" in made) made.workspace = workspace;
  return prepared;
}
