import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "@jest/globals";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { tempFolder } from "../support/basics.ts";

/** By the importing file's folder. */
const RULES = {
  core: {
    allowed: ["zod", "./text.ts", "./settings/index.ts"],
    refused: ["node:fs", "fs", "zlib", "z", "zod-to-json-schema", "@temporalio/common", "./host/paths.ts", "perdure"],
  },
  "core/settings": {
    allowed: ["zod", "../text.ts"],
    refused: ["../host/paths.ts", "../../sandbox/engine.ts", "../../client/index.ts", "./../../worker/index.ts"],
  },
  "core/host/store": {
    allowed: ["node:fs", "better-sqlite3", "../paths.ts", "../../text.ts"],
    refused: ["../../../activities/tools/tool.ts", "../../../sandbox/engine.ts", "perdure/worker"],
  },
  "sandbox/isolate": {
    allowed: ["node:child_process", "../../core/host/paths.ts", "../engine.ts", "./worker/pool.ts"],
    refused: ["@temporalio/activity", "@temporalio/common/lib/x.js", "../../activities/x.ts", "../../workflows/x.ts"],
  },
  workflows: {
    allowed: ["@temporalio/workflow", "../core/text.ts", "../core/settings/index.ts", "./turn.ts"],
    refused: [
      "node:fs",
      "zod",
      "@temporalio/worker",
      "@temporalio/client",
      "@temporalio/workflow-x",
      "@types/node",
      "../core/host/paths.ts",
      "../activities/index.ts",
      "../sandbox/engine.ts",
      "../client/index.ts",
    ],
  },
  "activities/commands": {
    allowed: [
      "@temporalio/activity",
      "@modelcontextprotocol/client",
      "../../sandbox/engine.ts",
      "./client/pool.ts",
      "../rewind/x.ts",
    ],
    refused: ["../../workflows/x.ts", "../../worker/x.ts", "../../client/x.ts", "../../tests/support/basics.ts"],
  },
  "activities/engine": {
    allowed: ["./tool.ts", "../../core/tools.ts"],
    refused: ["./toolbox/x.ts", "./step/x.ts", "../tools/files/x.ts", "../../client/x.ts"],
  },
  "activities/engine/toolbox": {
    allowed: ["../tool.ts", "./x.ts"],
    refused: ["../step/x.ts", "../live/x.ts", "../script/functions/x.ts", "../../planner/x.ts"],
  },
  "activities/engine/step": {
    allowed: ["../toolbox/x.ts", "../live/x.ts"],
    refused: ["../turn/x.ts", "../calls/x.ts", "../script/x.ts", "../../reports/x.ts"],
  },
  "activities/engine/calls": { allowed: ["../step/x.ts"], refused: ["../turn/x.ts", "../script/x.ts"] },
  "activities/engine/turn": {
    allowed: ["../step/x.ts", "../../../core/host/models/x.ts"],
    refused: ["../calls/x.ts", "../script/x.ts", "../control/x.ts", "../../providers/x.ts", "../../rewind/x.ts"],
  },
  "activities/engine/script/functions": {
    allowed: ["../../turn/x.ts", "../../calls/x.ts"],
    refused: ["../../control/x.ts", "../../../tools/web/x.ts", "../../../commands/x.ts"],
  },
  "activities/engine/control": { allowed: ["../script/x.ts"], refused: ["../../rewind/x.ts", "../../../worker/x.ts"] },
  "activities/tools/files": { allowed: ["../../engine/tool.ts"], refused: ["../processes/x.ts", "../sql/x.ts"] },
  "activities/tools/mcp": {
    allowed: ["../files/x.ts", "../processes/x.ts", "../../../core/host/mcp/x.ts"],
    refused: ["../web/x.ts", "../../rewind/x.ts", "../../planner/x.ts"],
  },
  "activities/planner": { allowed: ["../engine/x.ts", "./tools/x.ts"], refused: ["../providers/x.ts"] },
  "activities/providers": { allowed: ["../planner/x.ts"], refused: ["../reports/x.ts", "../commands/x.ts"] },
  "activities/rewind": { allowed: ["../tools/files/x.ts"], refused: ["../commands/x.ts", "../providers/x.ts"] },
  client: { allowed: ["./sessions/turn.ts", "./insight/index.ts"], refused: ["./cli/flags.ts", "../worker/index.ts"] },
  "client/config": { allowed: ["./layer.ts"], refused: ["../stack/index.ts", "../sessions/turn.ts"] },
  "client/history": { allowed: ["../sessions/turn.ts"], refused: ["../insight/index.ts", "../client.ts"] },
  "client/insight": { allowed: ["../history/root.ts", "../../sandbox/engine.ts"], refused: ["../terminal/io.ts"] },
  "client/terminal": { allowed: ["../index.ts"], refused: ["../chat/index.ts", "../sessions/turn.ts"] },
  "client/http": { allowed: ["../evals/index.ts"], refused: ["../web/page/api.ts", "../config/index.ts"] },
  "client/cli": {
    allowed: ["../index.ts", "../chat/index.ts", "../../core/host/paths.ts", "../../core/host/files/text-file.ts"],
    refused: [
      "../client.ts",
      "../stack/index.ts",
      "../../core/host/store/index.ts",
      "../../core/host/temporal.ts",
      "../../sandbox/engine.ts",
      "../../worker/index.ts",
      "@temporalio/client",
    ],
  },
  "client/sessions": {
    allowed: ["@temporalio/client", "../../core/host/store/index.ts", "../config/index.ts", "./commands/worker.ts"],
    refused: [
      "../history/root.ts",
      "../cli/flags.ts",
      "@temporalio/worker",
      "@temporalio/worker/lib/x.js",
      "@temporalio/workflow",
      "perdure/worker",
      "../../worker/index.ts",
      "../../activities/x.ts",
      "../../workflows/x.ts",
      "../../dist/worker/main.js",
    ],
  },
};

const FORMS = {
  import: (from) => `import { a } from "${from}"; export const b = a;`,
  "re-export": (from) => `export * from "${from}";`,
  dynamic: (from) => `export const b = await import("${from}");`,
  type: (from) => `import type { A } from "${from}"; export type B = A;`,
};

const cases = Object.entries(RULES).flatMap(([folder, { allowed, refused }]) =>
  [...allowed, ...refused].map((from, index) => ({ folder, from, index, isRefused: refused.includes(from) })),
);
const fileOf = ({ folder, index }, form) => `${folder}/case-${index}-${form}.ts`;
const CIRCLE = {
  "sandbox/a.ts": 'import type { B } from "./b.ts"; export interface A { b: B }',
  "sandbox/b.ts": 'import type { A } from "./a.ts"; export interface B { a: A }',
};
let refusedFiles: Set<string>;
let filesInCircles: string[];

beforeAll(() => {
  const sources = cases.flatMap((one) =>
    Object.entries(FORMS).map(([form, write]) => [fileOf(one, form), write(one.from)]),
  );
  const config = readFileSync(join(PACKAGE_ROOT, ".oxlintrc.json"));
  const cwd = tempFolder({ ".oxlintrc.json": config, ...CIRCLE, ...Object.fromEntries(sources) });
  const { stdout } = spawnSync(join(PACKAGE_ROOT, "node_modules/.bin/oxlint"), ["--format=json"], { cwd });
  const filesThatBreak = (rule) =>
    JSON.parse(String(stdout))
      .diagnostics.filter(({ code, severity }) => code.includes(rule) && severity === "error")
      .map(({ filename }) => filename);
  refusedFiles = new Set(filesThatBreak("no-restricted-imports"));
  filesInCircles = filesThatBreak("no-cycle");
});

test("the linter refuses a circle of files, even one of types alone", () => {
  expect(filesInCircles.sort()).toEqual(Object.keys(CIRCLE));
});

test.each(Object.keys(RULES))("the linter holds %s to its import rule, in every form of import", (folder) => {
  const verdicts = (isRefused) =>
    cases
      .filter((one) => one.folder === folder)
      .flatMap((one) => Object.keys(FORMS).map((form) => `${form} ${one.from}: ${isRefused(one, form)}`));
  const isActivityType = (one, form) => folder === "workflows" && form === "type" && one.from.includes("activities");
  expect(verdicts((one, form) => refusedFiles.has(fileOf(one, form)))).toEqual(
    verdicts((one, form) => one.isRefused && !isActivityType(one, form)),
  );
});
