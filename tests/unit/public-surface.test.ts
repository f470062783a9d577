// People's programs and scripts depend on these names. After a change that you mean, run `npm run surface`.
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, expect, jest, test } from "@jest/globals";
import type { Command } from "commander";
import { z } from "zod";
import { scriptFunctions } from "../../activities/engine/toolbox/script-functions.ts";
import { createProgram } from "../../client/cli/program.ts";
import { Perdure } from "../../client/client.ts";
import { serveHttp } from "../../client/http/server.ts";
import { connect, defineTool, UsageError } from "../../client/index.ts";
import { Turn } from "../../client/sessions/turn.ts";
import { createLogger } from "../../core/host/logger.ts";
import { builtFile, PACKAGE_ROOT } from "../../core/host/paths.ts";
import { settingsSchema } from "../../core/settings/index.ts";
import { toolName } from "../../core/tools.ts";
import { AMBIENT } from "../../sandbox/typescript/ambient.ts";
import { createSources } from "../../worker/sources.ts";
import { runNode, typeCheck, userProject } from "../install/project.ts";
import { tempFolder } from "../support/basics.ts";
import { Installation } from "../../client/installation/index.ts";

const ENTRY_POINTS = {
  perdure: "client",
  "perdure/http": "client/http",
  "perdure/worker": "worker",
  "perdure/testing": "client/testing",
};

const listed = (lines: Iterable<string>) => `\n${[...new Set(lines)].sort().join("\n")}\n`;

describe("the recorded surface (update it with `npm run surface`)", () => {
  test.each(Object.entries(ENTRY_POINTS))("exports of %s", async (name, folder) => {
    const program = `const keys = (module) => Object.keys(module).sort();
      import("${name}").then((esm) => console.log(JSON.stringify([keys(esm), keys(require("${name}"))])));`;
    const { stdout } = await runNode(["main.cjs"], { cwd: userProject({ "main.cjs": program }) });
    const [imported, required] = JSON.parse(stdout);
    expect(required).toEqual(imported);
    const declared = readFileSync(builtFile(`${folder}/index.d.ts`), "utf8");
    const types = [...declared.matchAll(/^export (?:type \{(.*?)\}|(?:interface|type) (\w+))/gms)]
      .flatMap(([, list, one]) => (list ?? one).split(","))
      .map((entry) => `type ${entry.trim().split(" ").at(-1)}`);
    expect(listed([...imported, ...types])).toMatchSnapshot();
  });

  test("methods", () => {
    const methodsOf = (kind: Function) =>
      Object.getOwnPropertyNames(kind.prototype).flatMap((name) =>
        name === "constructor" ? [] : `${kind.name}.${name}`,
      );
    expect(listed([Perdure, Turn, Installation].flatMap(methodsOf))).toMatchSnapshot();
  });

  test("commands and flags", () => {
    const linesOf = (command: Command, path: string): string[] => [
      [
        path,
        ...command.registeredArguments.map((word) => (word.required ? `<${word.name()}>` : `[${word.name()}]`)),
      ].join(" "),
      ...command.aliases().map((alias) => `${path} (also ${alias})`),
      ...command.options.map((option) => `${path} ${option.flags}`),
      ...command.commands.flatMap((child) => linesOf(child, `${path} ${child.name()}`)),
    ];
    expect(listed(linesOf(createProgram(), "perdure"))).toMatchSnapshot();
  });

  test("settings", () => {
    expect(listed(Object.keys(settingsSchema.shape))).toMatchSnapshot();
  });

  test("routes", async () => {
    await using perdure = await connect({ env: { PERDURE_HOME: tempFolder() } });
    // The document needs no Temporal.
    jest.spyOn(perdure, "warmUp").mockResolvedValue();
    const server = await serveHttp(perdure, { token: "secret", workspace: tempFolder() });
    try {
      const response = await fetch(`${server.url}/openapi.json`, { headers: { authorization: "Bearer secret" } });
      const { paths } = (await response.json()) as { paths: Record<string, object> };
      const routes = Object.entries(paths).flatMap(([path, methods]) =>
        Object.keys(methods).map((method) => `${path} ${method.toUpperCase()}`),
      );
      expect(listed(routes)).toMatchSnapshot();
    } finally {
      await server.close();
    }
  });

  test("script functions", async () => {
    const [home, workspace] = [tempFolder(), tempFolder()];
    const places = { sessionId: "surface", home, workspace, folder: join(home, "session"), rules: [] };
    const session = {
      ...places,
      settings: settingsSchema.parse({}),
      env: { GITHUB_TOKEN: "x" },
      log: createLogger("silent"),
    };
    const sources = createSources(undefined as never, undefined as never);
    const offers = await Promise.all(sources.map((source) => source.offer(session)));
    await Promise.all(sources.map((source) => source.close?.()));
    const tools = [...scriptFunctions, ...offers.flatMap((offer) => offer.tools)].filter(
      (tool) => !tool.intrinsic && !tool.internal,
    );
    const signatures = tools.map((tool) => {
      const { properties = {}, required = [] } = tool.input as { properties?: object; required?: string[] };
      const names = Object.keys(properties).map((name) => (required.includes(name) ? name : `${name}?`));
      return `${toolName(tool)}({ ${names.join(", ")} })`;
    });
    const globals = [...AMBIENT.matchAll(/^declare (?:function|const|class) (\w+)[^\w$]/gm)].map(([, name]) => name);
    expect(listed([...signatures, ...globals])).toMatchSnapshot();
  });
});

test("the types work from ESM and CommonJS, and reach no package but zod and Node's", async () => {
  const source = `
    import { connect, defineTool, type ExtensionApi, UsageError } from "perdure";
    import { says } from "perdure/testing";
    import { createHandler } from "perdure/http";
    import { startWorker } from "perdure/worker";
    import { z } from "zod";
    const about = { name: "x", description: "x", effects: [] };
    const input = z.object({ n: z.number().default(1), size: z.string().transform((text) => text.length) });
    const typed = defineTool({ ...about, input, output: z.number(), run: ({ n, size }) => n * size });
    const loose = defineTool({ ...about, input: { type: "object", required: ["a"] }, run: async ({ a }) => [a] });
    // @ts-expect-error
    defineTool({ ...about, input, run: ({ other }) => other });
    // @ts-expect-error
    defineTool({ ...about, output: z.number(), run: () => "text" });
    export async function use(api: ExtensionApi, error: UsageError) {
      api.addTool(typed);
      api.on("before_tool", ({ name }) => { if (name) return { block: "no" }; });
      // @ts-expect-error
      api.on("before_tool", () => false);
      await using worker = await startWorker({ name: "x", tools: [typed, loose] });
      await createHandler(worker.client, { authenticate: (request) => ({ user: request.url }) });
      const turn = await worker.client.start("x");
      turn.on("tool_result", (event) => event.durationMs.toFixed());
      // @ts-expect-error
      turn.on("user_message", (event) => event.durationMs);
      // @ts-expect-error
      (await connect()).backend;
      return [says("x"), error instanceof UsageError];
    }`;
  const { errors, read } = await typeCheck(userProject({ "a.mts": source, "a.cts": source }), ["a.mts", "a.cts"]);
  expect(errors).toEqual([]);
  const isAllowed = /node_modules\/(zod|@types\/node|undici-types|buffer|typescript|@typescript)\//;
  const foreign = read.filter((file) => file.includes("node_modules") && !isAllowed.test(file));
  // A declaration that is no part of the library, and names such a package, needs the mark /** @internal */.
  expect(foreign.slice(0, 3).map((file) => relative(PACKAGE_ROOT, file))).toEqual([]);
});

test.each([
  [{ name: "two words" }, '"name": expected letters'],
  [{ effects: undefined }, '"effects": expected a list'],
  [{ timeout: 5 }, 'Unrecognized key: "timeout"'],
  [{ timeoutMs: 2 ** 31 }, '"timeoutMs"'],
  [{ run: undefined }, '"run": expected a function'],
  [{ input: z.string() }, "one object of named arguments"],
  [{ input: { n: z.number() } }, "z.object("],
  [{ input: { type: "array" } }, "one object of named arguments"],
])("defineTool refuses slip %#", (slip, message) => {
  const define = () => defineTool({ name: "x", description: "x", effects: [], run() {}, ...slip } as never);
  expect(define).toThrow(UsageError);
  expect(define).toThrow(message);
});
