import type { Dialect } from "../engine.ts";
import { dialect as monty } from "../python/dialect.ts";

function instructions(imports: readonly string[]): string {
  const modules = imports.length > 0 ? `Import only tools, ${imports.join(", ")}` : "Import any installed package";
  return `Run a script in real CPython, in the workspace. You see only what it prints and its last expression, so filter data in the script.
- The functions below are in the module tools. They take keywords and are not async: \`from tools import shell\`, then \`shell(command="ls")["stdout"]\`. For a.b.c, import a. Overlap calls with a ThreadPoolExecutor.
- A failed call raises tools.ToolError (e.name, e.code), Denied, or OutcomeUnknown (it may have happened: check before repeating it).
- Variables do not outlive a script: use files, or for JSON tools.store(key, value) and tools.load(key). tools.sleep(ms) may last days.
- ${modules}. To see a figure, save it and call view_image.
- If a script fails, its report lists the calls of these functions that took effect. It cannot list what Python did by itself.`;
}

export const dialect: Dialect = {
  toolName: "execute_cpython",
  instructions,
  callName: monty.callName,
  stubs: (shown, all) => monty.stubs(shown, all).replace(/^async def /gm, "def "),
};
