// The one list of commands that do no harm when they run twice. docs/amend.md states it.
import { resolve } from "node:path";
import type { Json } from "../../../core/json.ts";
import { parseCommand } from "../../../core/policy/shell.ts";
import type { Conduct } from "../../engine/conduct.ts";
import type { Unknowns } from "../../engine/tool.ts";
import type { CommandResult } from "./result.ts";

const anyOf = (...patterns: string[]): RegExp => new RegExp(`^(?:${patterns.join("|")})$`, "s");
const ARGUMENTS = "(?: .*)?";
const TASK = "(?:build|test|lint|check|typecheck|compile)";

const READS = anyOf(
  `(?:cat|head|tail|wc|ls|pwd|cd|echo|printf|grep|rg|diff|cmp|cut|tr|stat|file|du|df|which|test|\\[|true|false|sleep|date|jq)${ARGUMENTS}`,
  `find(?!.* -(?:delete|exec|ok|fprint|fls))${ARGUMENTS}`,
  `sort(?!.* (?:-\\w*o|--output))${ARGUMENTS}`,
  "uniq(?: -\\w+)*",
  "sed -n [\\d,$]+p(?: [^-]\\S*)*",
  `git (?:status|diff|log|show|blame|grep|ls-files|rev-parse)${ARGUMENTS}`,
);

const BUILDS = anyOf(
  `(?:npm|pnpm|yarn|bun)(?: -s| --silent)?(?: run)?(?: -s| --silent)? ${TASK}(?::(?:unit|integration|e2e|types|ci))?${ARGUMENTS}`,
  `(?:npx |uv run |poetry run |python3? -m )?(?:tsc|jest|vitest|mocha|eslint|oxlint|pytest|unittest|mypy|ruff)${ARGUMENTS}`,
  `node --test${ARGUMENTS}`,
  `(?:cargo|go|dotnet) (?:${TASK}|vet|clippy)${ARGUMENTS}`,
  `(?:make|mvn|gradle|\\./gradlew)(?: (?:-\\S+|all|${TASK}))*`,
);

function judge(value: Json): ReturnType<NonNullable<Conduct["judge"]>> {
  const { status, exit_code } = value as CommandResult;
  if (status === "running" || exit_code === 0) return undefined;
  return status === "exited"
    ? { state: "failed", cause: `exit code ${exit_code}` }
    : { state: "uncertain", cause: status };
}

export function conductOfCommand(text: string, folder: string): Conduct {
  const { parts, opaque } = parseCommand(text);
  // Settings of variables come before a program's name.
  const lines = parts.map(({ words }) => words.join(" ").replace(/^(?:\w+=\S* )+/, ""));
  if (opaque || !lines.every((line) => READS.test(line) || BUILDS.test(line))) return { kind: "command", judge };
  if (lines.some((line) => BUILDS.test(line))) return { kind: "rerun", judge };
  // Its exit code is an answer, as that of `grep -q` is.
  const files = parts.flatMap(({ words }) => words.slice(1).map((word) => resolve(folder, word)));
  return { kind: "opaque-read", files };
}

export function rehearseCommand(isBackground: boolean, unknown: Unknowns): CommandResult {
  const ending = isBackground
    ? ({ status: "running", exit_code: null } as const)
    : ({ status: "exited", exit_code: 0 } as const);
  return {
    stdout: unknown.json("output"),
    stderr: "",
    ...ending,
    process_id: unknown.text("process"),
    truncated: false,
  };
}
