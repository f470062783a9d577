// Real OpenAPI documents from npm, and the copies of documents in PostgreSQL.
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { Monty } from "@pydantic/monty";
import { validateArguments } from "../../activities/engine/validation.ts";
import { createOpenApiSource } from "../../activities/tools/openapi/index.ts";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { declare } from "../../sandbox/python/declarations.ts";
import { dialect as python } from "../../sandbox/python/dialect.ts";
import { finalizers, tempFolder } from "../support/basics.ts";
import { createHost } from "../support/host.ts";
import { postgresPrograms, startPostgres } from "../support/postgres.js";
import { sessionContext } from "../support/tool-context.ts";
import { documentOf, newSource, offer } from "../unit/openapi/support.ts";
import { stubProblems } from "../unit/sandbox/harness.ts";

const installed = (path: string) => join(PACKAGE_ROOT, "node_modules", path);
const GITHUB = installed("@octokit/openapi/generated/api.github.com.json");
const OTHERS = [
  ...["@netlify/open-api/dist/swagger.json", "rclone-openapi/openapi.yaml", "shipengine-openapi/openapi.yaml"].map(
    installed,
  ),
  ...["2.0", "3.0", "3.1"].flatMap((version) => {
    const folder = installed(`@readme/oas-examples/${version}/json`);
    const names = readdirSync(folder).filter((name) => name.endsWith(".json") && name !== "webhooks.json");
    return names.map((name) => join(folder, name));
  }),
];

async function load(specs: string[]) {
  const openapi = Object.fromEntries(specs.map((spec, index) => [`a${index}`, { spec, base_url: "http://localhost" }]));
  return newSource().offer(sessionContext({ settings: { openapi } }));
}

test("GitHub's operations all have stubs that compile, and typed results", async () => {
  const { tools, missing } = await load([GITHUB]);
  expect([tools.length, missing]).toEqual([706, []]);
  expect(await stubProblems(tools)).toEqual([]);
  const create = tools.find(({ path }) => path[2] === "issues/create")!;
  expect(await validateArguments(create.input, { owner: "o", repo: "r", body: { title: "t" } })).toBeUndefined();
  expect(await validateArguments(create.input, { owner: "o", repo: "r", body: {} })).toMatch("body.title");
  expect(create.output).toHaveProperty("$defs.issue.properties.number", { type: "integer" });
}, 120_000);

test("the operations of other documents have stubs that compile in both languages", async () => {
  const { tools, missing = [] } = await load(OTHERS);
  expect(OTHERS.length).toBeGreaterThan(60);
  expect(missing.map(({ reason }) => reason)).toEqual([]);
  expect(await stubProblems(tools)).toEqual([]);

  const { text } = declare(new Map(tools.map((tool) => [python.callName(tool, tools), tool])));
  const complaints: string[] = [];
  try {
    new Monty("").typeCheck(text);
  } catch (error: any) {
    complaints.push(...error.displayDiagnostics("concise").trim().split("\n"));
  }
  // The checker allows `...` for a body or a default only in a .pyi file.
  expect(complaints.filter((line) => !/\[(empty-body|invalid-parameter-default)\]/.test(line))).toEqual([]);
}, 120_000);

(postgresPrograms() ? test : test.skip)(
  "PostgreSQL keeps sessions' copies too (skipped without it)",
  async () => {
    const postgres = await startPostgres();
    const { store, newSession } = await createHost([], { PERDURE_STORE: await postgres.create() });
    finalizers.push(() => postgres.stop());
    const spec = join(tempFolder({ "spec.json": JSON.stringify(documentOf({ "/x": { get: {} } })) }), "spec.json");
    const namesIn = async (sessionId) =>
      (await offer({}, { spec, base_url: "http://localhost" }, { sessionId, source: createOpenApiSource(store) }))
        .names;
    const sessions = [await newSession(), await newSession()];
    for (const id of sessions) await namesIn(id);
    rmSync(spec);
    expect(await Promise.all([...sessions, await newSession()].map(namesIn))).toEqual([["get_x"], ["get_x"], []]);
  },
  120_000,
);
