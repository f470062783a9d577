import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { inWorkspace } from "./workspace.ts";

test("open reads as in CPython", async () => {
  const { value } = await inWorkspace(
    `with open("a b.txt") as f, open("c.json", encoding="utf-8-sig") as g:
    head = f.readline()
    rest = [(n, line) for n, line in enumerate(f)]
    data = json.load(g)
[head, rest, data, open("a b.txt", newline="").read(), open("a b.txt").readlines(), open("a b.txt").read(2)]`,
    { "a b.txt": "one\r\ntwo\r\nend", "c.json": '\ufeff{"a": 1}' },
  );
  const lines = ["one\n", "two\n", "end"];
  expect(value).toEqual([
    lines[0],
    [
      [0, lines[1]],
      [1, lines[2]],
    ],
    { a: 1 },
    "one\r\ntwo\r\nend",
    lines,
    "on",
  ]);
});

test("a with block is one write", async () => {
  const { asked, read } = await inWorkspace(`with open("out/a.txt", "w") as f:
    for n in range(3):
        f.write(f"{n}\\n")  # each line
with open("out/a.txt", "a") as f: f.writelines(x for x in "ab")
with (
    open("b.json", "w") as f,
):
    json.dump([1], f)`);
  expect(asked.flat().map(({ name }) => name)).toEqual(["write_file", "write_file", "write_file"]);
  expect([read("out/a.txt"), read("b.json")]).toEqual(["0\n1\n2\nab", "[1]"]);
});

test("what is written lands before the next call, and by the end", async () => {
  const { value, read } = await inWorkspace(`def save():
    with open("a", "w") as f:
        return f.write("one")
save()
seen = await read_file(path="a")
open("b", "w").write("two")
seen`);
  expect([value, read("b")]).toEqual(["one", "two"]);
});

test("bytes make the round trip", async () => {
  const { value } = await inWorkspace(
    `Path("b").write_bytes(Path("a").read_bytes() + b"\\x01")
with open("c", "wb") as f:
    f.write(open("b", "rb").read())
Path("c").read_bytes().hex()`,
    { a: Uint8Array.of(0, 255) },
  );
  expect(value).toBe("00ff01");
});

test("a binary file has lines, and is read in pieces", async () => {
  const { value } = await inWorkspace(
    `f = open("a", "rb")
pieces = [f.read(1), f.readline(), f.read(4), f.read(9), f.read(9)]
[len([line for line in open("a", "rb")]), [piece.decode() for piece in pieces]]`,
    { a: "one\ntwo\nend" },
  );
  expect(value).toEqual([3, ["o", "ne\n", "two\n", "end", ""]]);
});

test("a write obeys encoding and newline", async () => {
  const { read } = await inWorkspace(`for mode in "wa":
    with open("a", mode, encoding="utf-8-sig", newline="\\r\\n") as f:
        f.write("é\\n")
Path("b").write_text("é\\n", encoding="UTF-8-SIG", newline="")`);
  expect([read("a"), read("b")]).toEqual(["\ufeffé\r\né\r\n", "\ufeffé\n"]);
});

test.each([
  ['with open("a") as f:\n    for line in f: break\n    f.read()', "position"],
  ['f = Path("a").open()\nfor line in f: break\nfor line in f: pass', "position"],
  ['f = open("a")\nfor n, line in enumerate(f):\n    f.readline()', "position"],
  ['f = open("a")\nfor line in f:\n    next(f)', "position"],
  [
    'import csv\nwith open("a") as f:\n    rows = csv.reader(f)\n    n = sum(1 for r in rows)\n    list(rows)',
    "position",
  ],
  ["pairs = zip([1], [2])\nfor n in [1, 2]:\n    print(dict(pairs))", "position"],
  ["items = iter([1, 2])\nlist(zip(items, items))", "position"],
  ["seen = set()\nnew = (x for x in [1, 1] if x not in seen)\nfor x in new:\n    seen.add(x)", "change to seen"],
  ["seen = {}\nfor x in filter(lambda x: x not in seen, [1, 1]):\n    seen[x] = 1", "change to seen"],
  ['for root, dirs, files in os.walk("."):\n    dirs.remove("d")', "leave out"],
  ['for root, dirs, files in os.walk("."):\n    dirs[:] = []', "leave out"],
])("a loop that would go wrong is refused: %j", async (source, reason) => {
  await expect(inWorkspace(source)).rejects.toThrow(reason);
});

test("loops that go right are let through", async () => {
  const { value } = await inWorkspace(
    `seen = []
with open("a") as f:
    f.readline()
    if seen:
        for line in f: pass
    else:
        for line in f: seen.append(line)
with open("a") as f:
    while line := f.readline():
        seen.append(f.readline())
f = ["x"]
for item in f: pass
for item in f: seen.append(item)
for root, dirs, files in os.walk("."):
    dirs.sort()
    files.remove("a")
seen`,
    { a: "1\n2\n" },
  );
  expect(value).toEqual(["2\n", "2\n", "x"]);
});

test("pathlib and os work on the workspace", async () => {
  const { value, workspace } = await inWorkspace(
    `from os import path as p
folder = Path("d")
(folder / "e").mkdir(parents=True)
os.makedirs("d/e", exist_ok=True)
(folder / "e" / "x.md").write_text("hi")
os.rename("d/a.txt", p.join("d", "b.txt"))
seen = [os.listdir("d"), [f.name for f in folder.iterdir() if f.is_file()], folder.rglob("*.md"), os.walk("d")]
seen.append([folder.is_dir(), os.path.exists("d/a.txt"), os.path.getsize("d/b.txt"), p.splitext("a/b.tar.gz"), p.dirname("/a")])
os.remove("d/e/x.md")
Path("d/e").rmdir()
Path("none").unlink(missing_ok=True)
seen`,
    { "d/a.txt": "abc" },
  );
  expect(value).toEqual([
    ["b.txt", "e"],
    ["b.txt"],
    ["d/e/x.md"],
    [
      ["d", ["e"], ["b.txt"]],
      ["d/e", [], ["x.md"]],
    ],
    [true, false, 3, ["a/b.tar", ".gz"], "/"],
  ]);
  expect(existsSync(join(workspace, "d/e"))).toBe(false);
});

test("modes, encodings and errors are honoured, and a glob finds folders", async () => {
  const { value, workspace, read } = await inWorkspace(
    `os.makedirs("d/e", 0o700, True)
Path("old").write_text("é", encoding="utf-8")
os.chmod("old", 0o600)
Path("kept").chmod(0o755)
Path("kept").write_text(Path("kept").read_text(encoding="utf-8") + "!", encoding="utf-8")
with open("plain", "w", encoding="ascii", errors="replace") as f:
    f.write("né")
[Path("d").glob("*"), Path("kept").read_bytes().hex()]`,
    { old: Uint8Array.of(0xe9), kept: Uint8Array.of(0xe9) },
  );
  expect([value, read("old"), read("plain")]).toEqual([[["d/e"], "e921"], "é", "n?"]);
  const modes = ["d/e", "old", "kept"].map((path) => statSync(join(workspace, path)).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o755]);
});

test("sql binds values as what they are, and gives blobs as bytes", async () => {
  const { value } = await inWorkspace(`rows = await sql(query="SELECT x'00ff' AS b")
values = [5.0, 5, True, 2**60, -2**63, rows[0]["b"], 1e300, float("-inf"), "5"]
[rows[0]["b"] == b"\\x00\\xff", [(await sql(query="SELECT typeof(:v) AS t", params={"v": v}))[0]["t"] for v in values],
 await sql(query="SELECT ? - 1152921504606846975 AS n, quote(?) AS b", params=(2**60, b"a"))]`);
  const types = ["real", "integer", "integer", "integer", "integer", "blob", "real", "real", "text"];
  expect(value).toEqual([true, types, [{ n: 1, b: "X'61'" }]]);
});

test("as in CPython, a walk or a glob of what is no folder finds nothing", async () => {
  const source = '[[os.walk(name), Path(name).glob("*"), Path(name).rglob("*")] for name in ["none", "a"]]';
  expect((await inWorkspace(source, { a: "" })).value).toEqual([
    [[], [], []],
    [[], [], []],
  ]);
});

test("paths join, sort and shorten, and numbers still divide", async () => {
  const { value } = await inWorkspace(`name = "B".lower()
[Path("a") / name / Path("c"), sorted([Path("b"), Path("a")]), Path("a/b").relative_to("a"), 1 + 12 / 2 / 3 * -2 ** 2, sorted([2, 1])]`);
  expect(value).toEqual(["a/b/c", ["a", "b"], "b", -7, [1, 2]]);
});

test.each([
  ['open("none")', "FileNotFoundError"],
  ['open("a", "x").close()', "FileExistsError"],
  ['Path("secret").write_text("x")', "PermissionError"],
  ['os.walk("secret")', "PermissionError"],
  ['os.listdir("none")', "FileNotFoundError"],
  ['open("a", "w", encoding="latin-1")', "ValueError"],
  ['Path("a").write_text("x", encoding="utf-16")', "ValueError"],
  ['Path("a").write_text("é", encoding="ascii")', "ValueError"],
  ['open("a", errors="surrogateescape")', "ValueError"],
  ['open("a", "t")', "ValueError"],
  ['open("a", newline="\\r")', "ValueError"],
  ['os.mkdir("no/d")', "FileNotFoundError"],
  ['os.rmdir("a")', "NotADirectoryError"],
])("%s raises %s", async (statement, type) => {
  const { value, read } = await inWorkspace(`try:\n    ${statement}\nexcept ${type}:\n    return "caught"`, {
    a: "kept",
  });
  expect([value, read("a")]).toEqual(["caught", "kept"]);
});

test("lines are the source's, after blocks and calls that were rewritten", async () => {
  const { value } = await inWorkspace(
    `with open("a") as f:
    with open("a") as g:
        x = (Path("a")
            .read_text())

# a comment
with open("a") as f:
    json.load(f)`,
    { a: "not json" },
  );
  expect(value).toMatchObject({ line: 10 });
});

test.each([
  "def body(f):\n    for line in f:\n        print(line, next(f))\nbody(open('a'))",
  "def skip(n, f):\n    for line in f:\n        break\nf = open('a')\nskip(1, f)\nf.read()",
])("a loop in a function that would leave a file where it was is refused: %s", async (source) => {
  const outcome = await inWorkspace(source, { a: "1\n2\n" }).catch((error) => error.message);
  expect(JSON.stringify(outcome)).toContain("does not move its position");
});
