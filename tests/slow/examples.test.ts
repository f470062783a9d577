import { readFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { tempFolder } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";
import { listen } from "../support/mcp/servers.ts";

const stack = useStack();

describe.each(["ts", "py"])("the .%s examples", (extension) => {
  async function run(name: string, cwd: string, ...flags: string[]) {
    const file = join(PACKAGE_ROOT, "examples", `${name}.${extension}`);
    const { json } = await stack.cli(["run-script", file, "--yes", "--json", ...flags], { cwd });
    expect(json).toMatchObject({ state: "completed", error: null });
    return json.value;
  }

  test("search-then-read", async () => {
    const workspace = tempFolder({ "a.md": "TODO\n", "src/b.ts": "TODO\nfine\nTODO\n", "c.txt": "fine\n" });
    expect(await run("search-then-read", workspace)).toEqual([
      { path: "src/b.ts", matches: 2, lines: 3 },
      { path: "a.md", matches: 1, lines: 1 },
    ]);
  });

  test("api-fan-out", async () => {
    const held = new Map<number, ServerResponse>();
    const { origin } = await listen(({ url, headers }, response) => {
      if (url === "/")
        return void response.end(JSON.stringify([1, 3, 2].map((n) => ({ url: `http://${headers.host}/${n}` }))));
      // No item is answered until all have been asked for.
      if (held.set(Number(url!.slice(1)), response).size < 3) return;
      for (const [n, waiting] of held) waiting.end(JSON.stringify({ name: `item ${n}`, stars: n }));
    });
    const workspace = tempFolder({
      "config.json": JSON.stringify({ policy: { allow: [`web_fetch(${new URL(origin).host})`] } }),
    });
    const flags = ["--config", "config.json", "--input", JSON.stringify({ url: origin, field: "stars" })];
    const ranked = await run("api-fan-out", workspace, ...flags);
    expect(ranked).toEqual([3, 2, 1].map((value) => ({ name: `item ${value}`, value })));
  });

  test("sql-pipeline", async () => {
    const workspace = tempFolder();
    expect(await run("sql-pipeline", workspace)).toEqual([
      { customer: "north", total: 165 },
      { customer: "south", total: 80 },
    ]);
    expect(linesOf(join(workspace, "out/totals.md"))).toEqual(["- north: 165.00", "- south: 80.00"]);
  });

  test("tolerant-batch", async () => {
    const workspace = tempFolder({ "good.json": '{"a": 1, "b": 2}', "bad.json": "{" });
    const input = JSON.stringify({ paths: ["bad.json", "good.json", "none.json"] });
    expect(await run("tolerant-batch", workspace, "--input", input)).toEqual({
      keys: { "good.json": 2 },
      failed: { "bad.json": expect.any(String), "none.json": expect.stringContaining("ENOENT") },
    });
  });
});

test("rename shows its edits with --plan, and makes them without", async () => {
  const cwd = tempFolder({ "a.md": "A sprint, a sprint.\n", "b.md": "A walk.\n" });
  const command = ["run-script", join(PACKAGE_ROOT, "examples/rename.ts")];
  expect((await stack.cli([...command, "--plan"], { cwd })).stdout).toContain("+A burst, a burst.");
  expect(linesOf(join(cwd, "a.md"))).toEqual(["A sprint, a sprint."]);
  await stack.cli([...command, "--yes"], { cwd });
  expect(linesOf(join(cwd, "a.md"))).toEqual(["A burst, a burst."]);
});

test("has-a-bug is fixed and amended as the README says", async () => {
  const example = join(PACKAGE_ROOT, "examples/has-a-bug.ts");
  const cwd = tempFolder({ "fixed.ts": readFileSync(example, "utf8").replace("n.toUpperCase()", "n") });
  const { json: failed } = await stack.cli(["run-script", example, "--yes", "--json"], { cwd });
  expect([failed.state, readFileSync(join(cwd, "numbers.txt"), "utf8")]).toEqual(["failed", "1 2 3 "]);
  const { json: amended } = await stack.cli(["amend", failed.sessionId, "fixed.ts", "--yes", "--json"], { cwd });
  expect(amended).toMatchObject({ state: "completed", value: "1 2 3 4 5" });
});
