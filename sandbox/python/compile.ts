import { Monty, MontyError } from "@pydantic/monty";
import { toolName } from "../../core/tools.ts";
import type { Compiled } from "../adapter.ts";
import type { Surface } from "../engine.ts";
import { pastedCharacterHint } from "../pasted.ts";
import { type Callables, check } from "./check.ts";
import { type CompiledPython, INPUTS } from "./compiled.ts";
import { syntaxHint, withHint } from "./hints.ts";
import { libraryFor } from "./library/index.ts";
import { allowedModules } from "./modules.ts";
import { BUILTINS, functionsByName } from "./names.ts";
import { rewrite } from "./rewrite.ts";
import { withoutSpecs } from "./rewrites/format-strings.ts";
import { breaches } from "./rules.ts";
import { literal, parametersOf } from "./signature.ts";
import { type Problem, Script } from "./syntax.ts";

const MAX_PROBLEMS = 8;

/** Removes what models and editors put around a script. Its lines keep their numbers. */
export function tidy(source: string): string {
  const text = source
    .toWellFormed()
    .replace(/^\ufeff/, "")
    .replace(/\r\n?/g, "\n");
  const fenced = /^(\s*)```\w*[ \t]*(\n[^]*)```\s*$/.exec(text);
  return `${(fenced ? fenced[1]! + fenced[2]! : text).trimEnd()}\n`;
}

export function refusal(name: string, source: string, problems: Problem[]): Compiled {
  const lines = problems
    .toSorted((a, b) => a.at - b.at)
    .map(({ at, message }) => {
      const before = source.slice(0, at).split("\n");
      return `line ${before.length}, column ${before.at(-1)!.length + 1}: ${message}`;
    });
  const more = lines.length > MAX_PROBLEMS ? [`… and ${lines.length - MAX_PROBLEMS} more`] : [];
  return {
    ok: false,
    error: { name, message: [...lines.slice(0, MAX_PROBLEMS), ...more].join("\n") },
  };
}

function syntaxProblem(source: string): Problem | undefined {
  try {
    void new Monty(withoutSpecs(source));
    return undefined;
  } catch (error) {
    if (!(error instanceof MontyError)) throw error;
    // The wrapper of a syntax error has a position, but shows it only in its traceback text.
    const shown = (error as MontyError & { display(format: "traceback"): string }).display("traceback");
    const lines = source.split("\n");
    const row = Math.min(Number(/line (\d+)/.exec(shown)?.[1] ?? 1), lines.length - 1) - 1;
    const line = lines[row]!;
    const column = line.length - line.trimStart().length + Math.max(0, (/^ +(?=~)/m.exec(shown)?.[0].length ?? 0) - 4);
    const { message } = error.exception;
    return {
      at: lines.slice(0, row).join("\n").length + (row > 0 ? 1 : 0) + Math.min(column, line.length),
      message:
        withHint(message) === message
          ? `${message}. ${pastedCharacterHint(message.at(-1)) ?? syntaxHint(line)}`.trim()
          : withHint(message),
    };
  }
}

function callablesOf(script: Script, surface: Surface): Callables {
  const all = functionsByName(surface.functions);
  const mentioned = new Set(script.chains.map(({ parts }) => parts.join(".")));
  return { all, used: new Map([...all].filter(([name]) => mentioned.has(name))), directOnly: surface.directOnly };
}

function assemble(script: Script, { used }: Callables): CompiledPython {
  const variables = new Map([...used.keys()].map((name, index) => [name, name.includes(".") ? `__f${index}` : name]));
  const functions = [...used].map(([name, tool]) => {
    const renamed = parametersOf(tool).fields.filter((field) => field.keyword !== field.name);
    const keywords = literal(Object.fromEntries(renamed.map((field) => [field.keyword, field.name])));
    return `${variables.get(name)} = __function(${literal(name)}, ${literal(toolName(tool))}, ${keywords})`;
  });
  const { code, addedLines } = rewrite(script, variables);
  const setup = ["input = __json.loads(__input)", ...functions].join("\n");
  const end = "await __finish(None)";
  const library = libraryFor([setup, code, end].join("\n"));
  // Monty lets a function see only the globals that the text has named before it.
  const globals = [...script.globals].filter((name) => !BUILTINS.has(name));
  const head = [
    `if False: ${[...library.names, ...globals].join(" = ")} = None`,
    `__may_catch = ${literal(/\b(try|settle|return_exceptions)\b/.test(script.source))}`,
    library.text,
    setup,
  ].join("\n");
  const lineCount = (text: string): number => text.split("\n").length;
  return {
    code: `${head}\n${code}\n${end}\n`,
    before: lineCount(head),
    length: lineCount(code),
    addedLines,
  };
}

export function compile(written: string, surface: Surface, imports: readonly string[]): Compiled {
  const source = tidy(written);
  const syntax = syntaxProblem(source);
  if (syntax) return refusal("SyntaxError", source, [syntax]);
  const script = new Script(source);
  const callables = callablesOf(script, surface);
  const breached = breaches(script, allowedModules(imports));
  const problems = breached.length > 0 ? breached : check(script, callables);
  if (problems.length > 0) return refusal("TypeCheckError", source, problems);
  const compiled = assemble(script, callables);
  void new Monty(compiled.code, { inputs: INPUTS });
  return { ok: true, compiled };
}
