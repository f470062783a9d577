import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, test } from "@jest/globals";
import fc from "fast-check";
import { declared, prepare, result, run, startMachine } from "./support.ts";

describe("a script's value", () => {
  test.each([
    ['r = await shell(command="ls")\nr["stdout"]', "ls"],
    ["x = 1", null],
    ["", null],
    ["x = 1; x + 1  # two\n# done", 2],
    ["1, 2", [1, 2]],
    ['async def n():\n    return 7\n[await n() % 4, 1 + await n() < 9, f"{await n():03}"]', [3, true, "007"]],
    [
      'format = "csv"\nmax = 2\ndef f(round, next=1):\n    return round + next\nif(max)<3:\n    return[format, f(round=max)]',
      ["csv", 3],
    ],
    ["if True:\n    return 3\n4", 3],
    ["async def main():\n    return await echo(a=1)\nmain()", { a: 1 }],
    ['import asyncio\nasync def main():\n    return 5\nif __name__ == "__main__":\n    asyncio.run(main())', 5],
    ["def first():\n    return second() + LIMIT\ndef second():\n    return 1\nLIMIT = 2\nfirst()", 3],
    ["```python\n6 * 7\n```", 42],
    ["\ufeffx = 1\r\n\r\nx\r\n", 1],
    ["from __future__ import annotations\nfrom typing import (\n  TypedDict,\n  Any)\nx: Any = 7\nx", 7],
    [
      'id = 1\ntype = "t"\nlist = 2\nlen = 3\njson = 4\nawait echo(a=[id, type, list, len, json])',
      { a: [1, "t", 2, 3, 4] },
    ],
    ['{1: {2}, "b": b"hi", "n": 2**70, "nan": float("nan")}', { 1: [2], b: "aGk=", n: String(2n ** 70n), nan: null }],
    [
      "from datetime import date, datetime\n[date(2020, 1, 2), datetime(2020, 1, 2, 3)]",
      ["2020-01-02", "2020-01-02T03:00:00"],
    ],
  ])("%j", async (source, value) => expect(await result(source)).toEqual(value));

  test("input and results cross as plain data", async () => {
    const input = JSON.parse(
      '{"__proto__":1,"a":{"__monty_type__":"Ellipsis"},"s":"é😀\\\\ud800","n":[1.5,9007199254740991]}',
    );
    expect(JSON.stringify(await result("await echo(**input)", { input }))).toBe(JSON.stringify(input));
    expect(await result("input", { input: "a\ud800" })).toBe("a\ufffd");
  });

  test("each print is one log entry", async () => {
    const { logs } = await run('print("a", 1)\nprint("b", end="")\nawait echo()\nprint("c\\nd")\nprint("e", end="")');
    expect(logs).toEqual(["a 1", "bc\nd", "e"]);
  });

  test("nothing is left over from the script before", async () => {
    await run("import random\nrandom.seed(1)\nleft = 1");
    expect(await result("if input:\n    left = 0\nleft")).toMatchObject({ line: 3 });
  });
});

describe("calls", () => {
  test("reach their tools under the original names", async () => {
    const { asked } = await run('await mcp.my_server.get_sum(a=1, b_side=2)\nawait move(from_="a", to="b")');
    expect(asked.flat()).toEqual([
      { id: 0, name: "mcp.my-server.get-sum", args: { a: 1, "b-side": 2 } },
      { id: 1, name: "move", args: { from: "a", to: "b" } },
    ]);
  });

  test("are asked together by gather, also from nested functions", async () => {
    const { asked, value } = await run(`import asyncio
async def pair(n):
    return await asyncio.gather(echo(n=n), echo(n=n + 1))
await asyncio.gather(pair(0), pair(2), asyncio.sleep(1.5), asyncio.gather())`);
    expect(asked[0]).toHaveLength(5);
    expect(asked[0]).toContainEqual(expect.objectContaining({ name: "sleep", args: { ms: 1500 } }));
    expect(value).toEqual([[{ n: 0 }, { n: 1 }], [{ n: 2 }, { n: 3 }], null, []]);
  });

  test("let one branch go on while another waits", async () => {
    const source = `from asyncio import gather
async def steps():
    for n in range(3):
        await echo(n=n)
await gather(sleep(9), steps())`;
    const { turns } = await run(source, { pick: (waiting) => [waiting.pop()!] });
    expect(turns.flatMap(({ delivery }) => delivery.settled.map(({ id }) => id))).toEqual([1, 2, 3, 0]);
  });

  test("sleep in the unit of the function that was imported", async () => {
    const { asked } = await run(
      "import asyncio\nfrom time import sleep\nsleep(1)\nawait asyncio.sleep(2)\ntype(1).__name__",
    );
    expect(asked.flat().map(({ args }) => args)).toEqual([{ ms: 1000 }, { ms: 2000 }]);
  });

  test("can be 5,000 at once", async () => {
    const source = 'import asyncio\nsum([r["n"] for r in await asyncio.gather(*[echo(n=n) for n in range(5000)])])';
    expect(await result(source, { pick: (waiting) => waiting.splice(0, 100) })).toBe((5000 * 4999) / 2);
  });

  test("give the same value in any order of outcomes, and replay exactly", async () => {
    const source = `import asyncio, random, time, uuid
from datetime import datetime
async def leaf(n):
    await echo(at=time.time(), r=random.random())
    if n % 3 == 0:
        await fail()
    await echo(at=datetime.now().isoformat(), id=str(uuid.uuid4()))
    return n
async def branch(n):
    return [o.get("value") for o in await settle([leaf(n), leaf(n + 1)])]
await asyncio.gather(branch(0), branch(2), branch(4))`;
    const property = fc.asyncProperty(fc.infiniteStream(fc.nat()), async (choices) => {
      const pick = (waiting: any[]) =>
        waiting.splice(choices.next().value % waiting.length, 1 + (choices.next().value % 2));
      const { program, turns, value } = await run(source, { pick });
      expect(value).toEqual([
        [null, 1],
        [2, null],
        [4, 5],
      ]);
      const again = startMachine(program);
      for (const { delivery, reaction } of turns) {
        expect(await again.react({ ...delivery, clock: reaction.clock })).toEqual(reaction);
      }
      again.dispose();
    });
    await fc.assert(property, { seed: 1, numRuns: 8 });
  });
});

describe("failures", () => {
  test("can be told apart", async () => {
    const value = await result(`seen = []
for args in [{"name": "Denied"}, {"name": "OutcomeUnknown"}, {"name": "ToolError", "message": "gone", "code": "ENOENT"}, {}]:
    try:
        await fail(**args)
    except Denied as e:
        seen.append(["denied", e.name, str(e)])
    except OutcomeUnknown as e:
        seen.append(["unknown", type(e).__name__, e.message])
    except FileNotFoundError as e:
        seen.append(["missing", e.code])
    except ToolError as e:
        seen.append(["other", e.code, str(e)])
seen`);
    expect(value).toEqual([
      ["denied", "Denied", "fail: it broke (Denied)"],
      ["unknown", "OutcomeUnknown", "fail: it broke"],
      ["missing", "ENOENT"],
      ["other", null, "fail: it broke"],
    ]);
  });

  test("are values to settle and return_exceptions", async () => {
    const source = `import asyncio
a = await settle([echo(), fail(name="Denied")])
assert await settle(echo()) == a[0]
b = await asyncio.gather(fail(), echo(), return_exceptions=True)
[a, isinstance(b[0], Exception), b[1]]`;
    const denied = { ok: false, error: { name: "Denied", message: "fail: it broke" } };
    expect(await result(source)).toEqual([[{ ok: true, value: {} }, denied], true, {}]);
  });

  test("in gather let the other branches finish before they are caught", async () => {
    const { logs } = await run(`import asyncio
async def steps():
    await echo()
    await echo()
    print("finished")
try:
    await asyncio.gather(fail(), steps())
except Exception:
    print("caught")
await echo()`);
    expect(logs).toEqual(["finished", "caught"]);
  });

  test.each([
    ['x = 1\nawait fail(name="OutcomeUnknown")', { name: "OutcomeUnknown", message: "fail: it broke", line: 2 }],
    ["def f():\n    return 1 / 0\n\nf()", { name: "ZeroDivisionError", line: 2 }],
    ["import asyncio\n\nawait asyncio.gather(echo(), fail())", { name: "ToolError", line: 3 }],
    [
      'import asyncio\nasync def f():\n    (await echo())["a"]\nawait asyncio.gather(f(), f())',
      { name: "KeyError", line: 3 },
    ],
    ["x = [echo()]\n1", { message: expect.stringContaining("Write: await echo(…)") }],
    ['x = (1 <\n  2) and f"""{1:,}\n{2}"""\nx > 9', { name: "TypeError", line: 4 }],
    ["r = await echo()\nr.stdout", { message: expect.stringContaining('r["key"]'), line: 2 }],
    ['open("a.txt")', { message: expect.stringContaining("read_file, which is not available"), line: 1 }],
  ])("%j reports its cause", async (source, error) =>
    expect(await run(source)).toMatchObject({ ok: false, value: error }),
  );
});

describe("limits", () => {
  test("a busy script holds up no other", async () => {
    const busy = startMachine(await prepare("while True:\n    pass", { cpuMs: 2000 }));
    const first = await Promise.race([busy.react({ settled: [] }).catch(() => {}), result("1 + 1")]);
    busy.dispose();
    expect(first).toBe(2);
  });

  const guarded = (body: string) =>
    `await echo()\nx = []\nwhile True:\n    try:\n        ${body}\n    except BaseException:\n        pass`;

  test.each([
    ["pass", { cpuMs: 100 }, /CPU|comput/],
    ['x.append("a" * 9999 + str(len(x)))', { memoryMb: 16 }, /memory/],
    ['print("a" * 9999)', { cpuMs: 100 }, /CPU|comput/],
  ])("a loop of %j cannot be kept going", async (body, options, reason) => {
    // On a busy machine Monty stops it before it has had its time, and the engine would run it again.
    expect(await run(guarded(body), options).catch((value) => ({ ok: false, value }))).toMatchObject({
      ok: false,
      value: { message: expect.stringMatching(reason) },
    });
  });

  test("endless recursion fails", async () => {
    expect(await result("def f():\n    f()\nf()")).toMatchObject({ name: "RecursionError" });
  });

  test("deeply nested data does not overflow the process's stack", async () => {
    expect(await result("import json\na = []\nfor i in range(50000):\n    a = [a]\nlen(json.dumps(a))")).toBe(100_002);
  });

  test("waiting uses none of the time, and tasks survive it", async () => {
    const answer = () => delay(400, { ok: true as const, value: 1 });
    const source =
      "import asyncio\nr = await asyncio.gather(echo(), echo(), echo())\nsum(r) + sum([1 for i in range(999)])";
    expect(await result(source, { cpuMs: 500, answer, pick: (waiting) => [waiting.pop()!] })).toBe(1002);
  });
});

describe("state and chance", () => {
  test("stored values keep their types from one script to the next", async () => {
    const value = `{"b": b"\\x00\\xff", "t": (1, (2.0, None)), "s": {1, "a"}, "f": frozenset([1]), 5: [-(2**100), True],
  "d": [datetime.date(2020, 1, 2), datetime.datetime(2020, 1, 2, 3, 4, 5, 6), datetime.timedelta(1, 2)], "l": ["bytes", "x"]}`;
    await run(`import datetime\nawait store("k", ${value})\nawait store("nan", float("nan"))`);
    const source = `import datetime, math\n[repr(await load("k")) == repr(${value}), math.isnan(await load("nan")), await load("none"), await stored()]`;
    expect(await result(source)).toEqual([true, true, null, ["k", "nan"]]);
    expect(await result('await store("f", len)')).toMatchObject({ name: "TypeError", line: 1 });
  });

  test("randomness follows the seed", async () => {
    const source = `import random as r
from uuid import uuid4
items = list(range(9))
r.shuffle(items)
[sorted(items), sorted({r.randint(1, 3) for i in range(99)}), uuid4(), sorted(r.sample(items, 9), key=lambda x: r.random())]`;
    const [a, b, c]: any[] = await Promise.all(["a", "a", "c"].map((seed) => result(source, { seed })));
    expect(a).toEqual(b);
    expect(a).not.toEqual(c);
    expect(a.slice(0, 3)).toEqual([
      [0, 1, 2, 3, 4, 5, 6, 7, 8],
      [1, 2, 3],
      expect.stringMatching(/^\w{8}-\w{4}-4\w{3}-[89ab]\w{3}-\w{12}$/),
    ]);
  });

  test("every way to read the clock reads the journal's", async () => {
    const program = await prepare(`import time, datetime as d
[time.time(), d.datetime.now(), d.datetime.now(d.timezone(d.timedelta(hours=2))), d.date.today()]`);
    const machine = startMachine(program);
    const { end } = await machine.react({ settled: [], clock: [[86_400_250, 4]] });
    machine.dispose();
    const value = [86_400.25, "1970-01-02T00:00:00.250000", "1970-01-02T02:00:00.250000+02:00", "1970-01-02"];
    expect(end).toEqual({ ok: true, value });
  });

  test("media handles pass from one function to another", async () => {
    const image = { media: "m1", mime_type: "image/png", bytes: 3 };
    const functions = [declared("screenshot"), declared("attach_media")];
    const { asked } = await run("await attach_media(media=await screenshot())", {
      functions,
      answer: () => ({ ok: true, value: image }),
    });
    expect(asked[1]![0]!.args).toEqual({ media: image });
  });
});
