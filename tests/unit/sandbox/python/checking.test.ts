import { describe, expect, test } from "@jest/globals";
import { Monty } from "@pydantic/monty";
import { estimateTokens } from "../../../../core/text.ts";
import { dialect } from "../../../../sandbox/python/dialect.ts";
import { NATIVE_MODULES } from "../../../../sandbox/python/modules.ts";
import { BUILTINS } from "../../../../sandbox/python/names.ts";
import { declared, FUNCTIONS, object, result, run, verdict } from "./support.ts";

const text = { type: "string" };
const item = object({ id: text, size: { type: "number" } }, ["id"]);
const tree = { ...object({ name: text, children: { type: "array", items: { $ref: "#" } } }, ["name"]) };
const functions = [
  ...FUNCTIONS,
  declared("put", object({ item, items: { type: "array", items: item }, mode: { enum: ["a", "b"] } }, [])),
  declared("plant", tree),
  { ...declared("pause", object({ timeout: { type: "number", description: "seconds" } })), description: "Waits." },
  declared("broken", object({ a: { $ref: "#/nowhere" }, b: { type: 7 } })),
];

describe("the check", () => {
  test.each([
    [
      'x = 1\nawait shell(comand="ls")',
      /line 2, column 13: .*`comand`.*\n {2}async def shell\(\*, command: str, timeout: int = \.\.\.\)/,
    ],
    ['await shell("ls")', /async def shell/],
    ["await pause(ms=1)", /\n {2}# Waits\.\n {2}# timeout: seconds\n {2}async def pause/],
    ['await shell(command="ls", timeout=None)', /Expected `int`, found `None`/],
    ['await shell(command=["ls"])', /Expected `str`/],
    ['await put(mode="c")', /Literal\["a", "b"\]/],
    ['await put(item={"id": "1", "sise": 1})', /Unknown key "sise"/],
    ['await put(item={"id": "1", "size": None})', /size/],
    ['await put(items=[{"id": "1", "sise": 1}])', /sise/],
    ['await put(item={"size": 1})', /Missing required key 'id'/],
    ['r = await shell(command="ls")\nr["stdot"]', /line 2.*Unknown key "stdot" for `\{"stdout": str\}`/],
    ['await shel(command="ls")', /Did you mean shell\?/],
    ["await mcp.my_server.getSum(a=1)", /Did you mean mcp\.my_server\.get_sum\?/],
    ["await todo()", /Call it directly/],
    ['shell(command="ls")\n1', /line 1.*Write: await shell\(command="ls"\)/],
    ['r = shell(command="ls")\nr["stdout"]', /line 2.*not awaited/],
    ['x = 1\nif x:\n    await move(from="a", to="b")', /line 3, column 16.*Write: from_=/],
    ["if 1\n    pass", /line 1.*Write: if 1:/],
    ["const x = 1", /not JavaScript/],
    ["x = “a”", /column 5.*curly quote/],
    ["if 1:\n\u00a0\u00a0pass", /line 2.*no-break space/],
    ["x = 2 – 1", /Type a hyphen/],
    ["x = 1\nclass A:\n    pass", /line 2.*Use dicts.*python3 job\.py/],
    ["d = {}\ndel d[1]", /d\.pop\(key\)/],
    ["def g():\n    yield 1", /items\.append/],
    ["@print\ndef f():\n    pass", /f = decorator\(f\)/],
    ["def sum(a):\n    pass", /def my_sum/],
    ["import pandas as pd", /Scripts may import: asyncio, .*await shell\(command="python3 job\.py"\)/],
    ["import subprocess", /await shell\(command=/],
    ["from collections import deque", /queue\.pop\(0\)/],
    ["import csv\ncsv.Sniffer()", /delimiter = max/],
    ['f = open("a")\nf.seek(0)', /line 2.*Open the file again/],
    ["a = [1]\na[:1] = []", /line 2.*items\[:start\]/],
    ['hasattr({}, "items")', /isinstance/],
    ['x = f"{1:,}"\nif x\n    pass', /line 2.*Write: if x:/],
    ['import os\nos.getenv("A")', /printenv/],
    ["import asyncio\nasyncio.create_task(echo())", /asyncio\.gather/],
    ["from random import gauss", /random has: .*randint/],
    ["json.dumps(1)", /Write: import json/],
  ])("refuses %j", async (source, message) => expect(await verdict(source, { functions })).toMatch(message));

  test.each([
    'import re\nre.match("a", "a").group(0)',
    'for mode in ["a", "b"]:\n    await put(mode=mode)',
    'item = {"id": "1"}\nitems = [item]\nawait put(item=item, items=items)',
    'await shell(command={"a": "ls"}.get("a"))',
    'r = await shell(command="ls")\nr["extra"] = 1\nfor key in r:\n    print(r[key], r["extra"])',
    "x = []\nx.append(1)\ny: int = None\nlist(map(str, filter(None, x)))",
    'await plant(name="a", children=[{"name": "b", "children": [{"name": "c"}]}])',
    'await shell(command="ls", timeout=10 / 2)',
    "await broken(a=1, b=[2])",
    'await move(**{"from": "a", "to": "b"})',
    'shell = "mine"\nmcp = {"a": 1}\nshell.upper(), mcp.get("a")',
  ])("lets %j run", async (source) => expect(await run(source, { functions })).toMatchObject({ ok: true }));

  test("outlives a script that is nested too deeply for it", async () => {
    expect(await verdict(`${"[".repeat(100_000)}${"]".repeat(100_000)}`)).toMatch(/nested/);
    expect(await verdict("1")).toBe("accepted");
  });
});

describe("names", () => {
  test("each awkward name reaches its own tool, in any order of listing", async () => {
    const names = [
      "get-user",
      "get.user",
      "get_user",
      "delete",
      "then",
      "2fa",
      "検索",
      "import",
      "json",
      "open",
      "self",
    ];
    const all = [...names.map((name) => declared(name)), ...names.map((name) => declared(["mcp", "class", name]))];
    const calls = all.map((tool) => dialect.callName(tool, all.toReversed()));
    expect(calls).toEqual(expect.arrayContaining(["import_tool", "json_tool", "open_tool", "mcp.class_tool.json"]));
    const { asked } = await run(calls.map((name) => `await ${name}(self=1)`).join("\n"), { functions: all });
    expect(asked.flat().map(({ name }) => name)).toEqual(all.map(({ path }) => path.join(".")));
  });

  test("the reserved built-ins are Monty's", () => {
    for (const name of BUILTINS) expect(() => new Monty(name).run()).not.toThrow();
  });
});

describe("the description", () => {
  const listed = (imports: string[]) => /Modules: (.*?)\. /.exec(dialect.instructions(imports))![1]!.split(", ");

  test("is short", () => expect(estimateTokens(dialect.instructions([]))).toBeLessThan(320));

  test("lists modules that import", async () => {
    expect(await result(`import ${listed([]).join(", ")}\n1`)).toBe(1);
  });

  test("leaves out no common module that Monty has", () => {
    const others =
      "abc base64 bisect collections copy csv dataclasses decimal enum functools hashlib heapq io itertools operator random statistics string textwrap time unicodedata uuid";
    const imports = (name: string) => {
      try {
        return new Monty(`import ${name}\nTrue`).run();
      } catch {
        return false;
      }
    };
    expect([...NATIVE_MODULES, ...others.split(" ")].filter(imports)).toEqual(NATIVE_MODULES);
  });

  test("narrows with the setting imports, as the check does", async () => {
    expect(listed(["yaml", "json"])).toEqual(["json"]);
    expect(listed(["yaml"])).toEqual(listed([]));
    expect(await verdict("import json", { imports: ["json"] })).toBe("accepted");
    expect(await verdict("def f():\n    from re import sub", { imports: ["json"] })).toMatch(
      /line 2.*"imports".*import: json\./,
    );
  });

  test("shows stubs with compact shapes, and descriptions that stay comments", () => {
    const input = object({ from: { ...text, description: "Where\rfrom" }, n: { type: "integer", default: 3 } }, [
      "from",
    ]);
    const find = { ...declared("find", input, { type: "array", items: item }), description: 'One\n"""two' };
    const guess = { ...declared("guess", object({})), learnedOutput: item };
    const all = [find, guess, { ...declared("sleep"), intrinsic: true }];
    expect(dialect.stubs(all, all).split("\n")).toEqual([
      '# One """two',
      "# from_: Where from",
      'async def find(*, from_: str, n: int = 3) -> list[{"id": str, "size"?: float}]',
      '# Earlier results looked like {"id": str, "size"?: float}',
      "async def guess() -> Any",
    ]);
  });
});
