import { isJsonObject, type JsonObject } from "../../core/json.ts";
import type { ScriptSource } from "../../core/session.ts";
import { settingsSchema } from "../../core/settings/index.ts";
import { type FunctionDeclaration, toolName } from "../../core/tools.ts";
import { type AskedCall, INTRINSICS, type Prepared, type Program, type Sandbox } from "../../sandbox/engine.ts";
import type { Recording } from "./recording.ts";

export type Edit = Pick<ScriptSource, "language" | "source">;

/** A journal has no schemas. Python needs the parameters' names, so they are taken from the recorded calls. */
function declarationsOf({ functions }: Program, calls: AskedCall[]): FunctionDeclaration[] {
  const used = new Map<string, JsonObject>();
  for (const { name, args } of calls) {
    const properties = used.get(name) ?? {};
    for (const key of isJsonObject(args) ? Object.keys(args) : []) properties[key] = {};
    used.set(name, properties);
  }
  return functions.map((path) => {
    const name = toolName({ path });
    const input = { type: "object", properties: used.get(name) ?? {}, additionalProperties: true };
    return { path, description: "", input, intrinsic: INTRINSICS.has(name) };
  });
}

/** Checks and compiles an edit with the recorded script's functions, input, seed and limits. */
export async function prepareEdit(
  sandbox: Sandbox,
  recording: Recording,
  { program, calls }: { program: Program; calls: AskedCall[] },
  { language, source }: Edit,
): Promise<Prepared> {
  let stored: unknown;
  for await (const record of recording.readChain(recording.settings)) stored = record;
  const { imports } = settingsSchema.pick({ imports: true }).strip().parse(stored);
  const { input, seed, compiled, cpuMs, memoryMb } = program;
  // Paths in calls are resolved against the workspace as the worker saw it.
  const seen = isJsonObject(compiled) ? compiled.workspace : undefined;
  return sandbox.prepare({
    language,
    source,
    input,
    seed,
    surface: { id: seed, functions: declarationsOf(program, calls), directOnly: [] },
    workspace: typeof seen === "string" ? seen : recording.workspace,
    settings: { imports, script_cpu_seconds: cpuMs / 1000, script_memory_mb: memoryMb },
  });
}
