// CPython scripts in each kind of sandbox, on a real stack. tests/unit/cpython has the rules.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { calls, says } from "../../../client/testing/index.ts";
import { PACKAGE_ROOT } from "../../../core/host/paths.ts";
import { tryOsSandbox } from "../../../core/host/processes/os-sandbox.ts";
import { finalizers, skipped, tempFolder, until } from "../../support/basics.ts";
import { connect } from "../../support/client.ts";
import { CONTAINER_ENV, ensureImage, IMAGE, NO_CONTAINERS } from "../../support/containers.ts";
import { serveDaytona } from "../../support/daytona.ts";
import { linesOf, useStack } from "../../support/harness.ts";

const stack = useStack();
const EXAMPLE = join(PACKAGE_ROOT, "examples/sales-chart");

/** Stands where the example's server does. It notes each page that is asked for, and swallows the first request for page 5. */
const HOLDING_SERVER = `const { appendFileSync, existsSync, writeFileSync } = require("node:fs");
const server = require("node:child_process").spawn(process.execPath, [${JSON.stringify(join(EXAMPLE, "server.js"))}], { stdio: ["pipe", 1, 2] });
require("node:readline").createInterface({ input: process.stdin }).on("close", () => server.kill()).on("line", (line) => {
  const page = JSON.parse(line).params?.arguments?.page;
  if (page) appendFileSync(__dirname + "/pages", page + "\\n");
  if (page === 5 && !existsSync(__dirname + "/held")) writeFileSync(__dirname + "/held", "");
  else server.stdin.write(line + "\\n");
});`;

if (NO_CONTAINERS) skipped("The chart example", NO_CONTAINERS);
else
  test("the example sums 10,000 rows from an MCP server and draws them, in a container, through a kill of the worker", async () => {
    await ensureImage();
    const cwd = tempFolder({ "server.js": HOLDING_SERVER, "package.json": "{}" });
    const env = { ...CONTAINER_ENV, PERDURE_SANDBOX_IMAGE: IMAGE };
    const flags = ["--config", join(EXAMPLE, "config.yaml"), "--id", "chart", "--json"];
    const running = stack.cli(["run-script", join(EXAMPLE, "chart.py"), ...flags], { cwd, env });
    try {
      await Promise.race([running, until(() => existsSync(join(cwd, "held")), "page 5", 300_000)]);
      await stack.kill("worker");

      const cents = { north: 2_495_000, east: 3_745_000, south: 5_000_000, west: 6_260_000 };
      expect((await running).json).toMatchObject({ state: "completed", value: { rows: 10_000, cents } });
      // Only the read that was cut off is made again.
      expect(linesOf(join(cwd, "pages")).join(" ")).toBe("1 2 3 4 5 5 6 7 8 9 10");
      expect(readFileSync(join(cwd, "sales.png")).subarray(1, 4).toString()).toBe("PNG");
      const events = await stack.events("chart");
      const logs = events.flatMap(({ type, text }) => (type === "log" ? text.split("\n") : []));
      expect(logs).toEqual(Array.from({ length: 10 }, (_, index) => `page ${index + 1}: ${index + 1}000 rows`));
      expect(events.find(({ type, name }) => type === "tool_result" && name === "view_image").ok).toBe(true);
      expect((await stack.cli(["replay", "chart"])).stdout).toContain("cannot be replayed");

      const values = `import numpy as np, pandas as pd
frame = pd.DataFrame({"day": pd.to_datetime(["2026-01-02", None]), "kind": ["a", "b"], "n": [1.5, np.nan]})
[frame, frame.groupby("kind")[["n"]].sum(), np.int64(3), np.float32("nan"), np.array([[True]]), frame["day"].values, pd.NA,
 frame.groupby("kind").agg({"kind": "count"})[:1], pd.DataFrame([[1, 2]], columns=["n", "n"]), frame[["kind"]].set_index("kind", drop=False)[:1]]`;
      const { json } = await stack.cli(["run-script", stack.scriptFile(values, "py"), "--session", "chart", "--json"], {
        cwd,
        env,
      });
      expect(json.value).toEqual([
        [
          { day: "2026-01-02T00:00:00", kind: "a", n: 1.5 },
          { day: null, kind: "b", n: null },
        ],
        [
          { kind: "a", n: 1.5 },
          { kind: "b", n: 0 },
        ],
        3,
        null,
        [[true]],
        ["2026-01-02T00:00:00", null],
        null,
        [{ "kind.1": "a", kind: 1 }],
        [{ n: 1, "n.1": 2 }],
        [{ kind: "a" }],
      ]);
    } finally {
      await stack.cli(["delete", "chart"], { env });
    }
  }, 600_000);

if (spawnSync("python3", ["--version"]).status !== 0) skipped("A model that writes CPython", "it needs python3");
else
  test("a model writes CPython, and so does its subagent unless that is restricted", async () => {
    const runs = (code: string) => calls("execute_cpython", { code });
    const { model, client } = await stack.model([
      runs(`from tools import subagent\n[subagent(prompt="one"), subagent(prompt="two", deny=["write_file"])]`),
      runs("import sys\nprint('unreturned', sys.implementation.name)"),
      says("A"),
      says("B"),
      says("Done"),
    ]);
    const settings = { language: "cpython", provider: "anthropic", model: "claude-opus-5-6" } as const;
    expect((await client.run("Go", { workspace: tempFolder(), yes: true, settings })).state).toBe("completed");
    expect(model.requests.map(({ tools, lastResult }) => [tools[0].name, lastResult])).toEqual([
      ["execute_cpython", undefined],
      ["execute_cpython", undefined],
      ["execute_cpython", "unreturned cpython"],
      ["execute_python", undefined],
      ["execute_cpython", '["A","B"]'],
    ]);
  });

if (process.platform !== "linux" || !("path" in (await tryOsSandbox(process.env))))
  skipped("CPython with the providers os and daytona", "they need bubblewrap here");
else
  test.each(["os", "daytona"] as const)(
    "with %s, a script needs no approval, and its calls still do",
    async (provider) => {
      const daytona = provider === "daytona" ? await serveDaytona() : undefined;
      const client = await connect({ env: { ...stack.env, ...daytona?.env, PATH: `/usr/bin:${stack.env.PATH}` } });
      finalizers.push(() => client.close());
      const source = `from tools import read_file, write_file
open("own.txt", "w").write("mine")
write_file(path="copy.txt", content=read_file(path="own.txt"))
open("copy.txt").read()`;
      const options = { workspace: tempFolder(), language: "cpython", settings: { sandbox: { provider } } } as const;
      const { sessionId, pending } = await client.runScript(source, options);
      expect(pending).toMatchObject([{ tool: "write_file" }]);
      await client.approve(sessionId);
      expect(await (await client.attach(sessionId)).result()).toMatchObject({ state: "completed", value: "mine" });
      await client.delete(sessionId);
    },
  );
