import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { describe, expect, test } from "@jest/globals";
import { skipped, tempFolder } from "../../../support/basics.ts";
import { inWorkspace } from "./workspace.ts";

const FILES = {
  "sales.csv": [
    "\ufeffdate,region,product,amount,note",
    '2024-01-05,north,Widget,"$1,234.50","said ""fine"", twice"',
    '2024-01-20, North ,Gadget,2.675,"two\r\nlines"',
    "",
    "2024-02-01,süd,Widget,1000000,,extra",
    "2024-02-30,süd,Widget,5,",
    "2024-03-01,west,Widget,n/a,",
    "2024-03-02,west",
    "2024-01-31,west,Gadget,-0.5,last",
  ].join("\r\n"),
  "access.log": `# started
a [10/Oct/2023:13:55:36 -0700] "GET /users/12" 200 1500
b [10/Oct/2023:23:10:00 +0200] "GET /users/7" 404 12

a [11/Oct/2023:00:00:01 +0000] "POST /Login" 500
cut\u00a0short
b [11/Oct/2023:01:30:00 +0530] "GET /users/12" 200 4000
`,
  "people.json": `\ufeff${JSON.stringify([
    { name: "Zoë", team: "red", score: 2.675, tags: ["a", "b"] },
    { name: "adam", team: "blue", score: 1e-7, tags: ["c", "a"] },
    { name: "Bo", team: null, score: null, tags: [] },
    { name: "Al", team: "red", score: 2.675, tags: ["b"] },
  ])}`,
};

const read = (path: string) => readFileSync(new URL(path, import.meta.url), "utf8");

async function expectSameOutput(source: string) {
  const options = { cwd: tempFolder(FILES), input: source, encoding: "utf8" } as const;
  const expected = execFileSync("python3", ["-X", "utf8", "-W", "ignore", "-"], options);
  const { value, logs } = await inWorkspace(source, FILES);
  expect(value).toBeNull();
  expect(`${logs.join("\n")}\n`).toBe(expected);
}

const hasPython = spawnSync("python3", ["-c", "import sys; assert sys.version_info >= (3, 11)"]).status === 0;

const describeWithPython = hasPython
  ? describe
  : (title: string) => skipped(title, "Python 3.11 or later is not installed");

describeWithPython("Monty prints what CPython prints", () => {
  test.each(readdirSync(new URL("scripts", import.meta.url)))("%s", (name) =>
    expectSameOutput(read(`scripts/${name}`)),
  );

  test("each expression's value, or the type of its error", () => {
    const lines = read("expressions.txt").trimEnd().split("\n");
    const tries = lines.map(
      (line, index) =>
        `try:\n    print(${index + 1}, repr((${line})))\nexcept Exception as e:\n    print(${index + 1}, type(e).__name__)`,
    );
    return expectSameOutput(
      ["import json, re", "from datetime import date, datetime, timedelta, timezone", ...tries].join("\n"),
    );
  });
});
