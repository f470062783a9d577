import { basename, extname } from "node:path";
import { messageOf, UsageError } from "../../core/errors.ts";
import { parseLenientJson, readDataFile } from "../../core/host/files/data-file.ts";
import { readUserText } from "../../core/host/files/text-file.ts";
import type { Json } from "../../core/json.ts";
import type { ScriptSource } from "../../core/session.ts";

const MAX_SCRIPT_MEGABYTES = 4;

/** `input` is JSON, or `@` and the path of a JSON or YAML file. */
export async function readScriptFile(path: string, input?: string): Promise<ScriptSource> {
  const extension = extname(path).toLowerCase();
  const source = readUserText(path, "script", MAX_SCRIPT_MEGABYTES);
  if (!/^\.(py|[cm]?[jt]s)$/.test(extension))
    throw new UsageError(`Cannot tell the language of ${path}. Name it .ts, .js or .py.`);
  return {
    language: extension === ".py" ? "python" : "typescript",
    source,
    input: await readInput(input),
    name: basename(path),
  };
}

export async function readInput(input: string | undefined): Promise<Json> {
  if (input === undefined) return null;
  if (input.startsWith("@")) return ((await readDataFile(input.slice(1), "input file")) ?? null) as Json;
  try {
    return ((await parseLenientJson(input)) ?? null) as Json;
  } catch (error) {
    throw new UsageError(`--input is not JSON: ${messageOf(error)}. Give JSON, such as '{"n": 1}', or @FILE.`);
  }
}
