import { execFileSync } from "node:child_process";
import {
  appendFileSync,
  chmodSync,
  closeSync,
  ftruncateSync,
  openSync,
  statSync,
  symlinkSync,
  writeSync,
} from "node:fs";
import { describe, expect, test } from "@jest/globals";
import fc from "fast-check";
import { applyEdit } from "../../../activities/tools/files/edit-text.ts";
import { encodeRewritten } from "../../../activities/tools/files/keep-encoding.ts";
import { piecesOf, readPart, textOf } from "../../../activities/tools/files/text.ts";
import { toolNamed, workspaceWith } from "./harness.ts";

const utf16 = (text: string) => Buffer.from(`\ufeff${text}`, "utf16le");
const latin1 = (text: string) => Buffer.from(text, "latin1");
const stray = (text: string) => Buffer.concat([Buffer.from(text), latin1("\xff")]);
const marks = fc.constantFrom("", "\ufeff");
const anyBytes = fc
  .array(fc.constantFrom(10, 13, 32, 97, 0x81, 0x9f, 0xa9, 0xbd, 0xbf, 0xc3, 0xe9, 0xef, 0xf0))
  .map((list) => Buffer.from(list));

describe("read_file", () => {
  test.each([
    ["CRLF and a mark", "\ufeffé\r\nb", "\ufeffé\r\nb"],
    ["UTF-16LE", utf16("é😀\r\n"), "é😀\r\n"],
    ["UTF-16BE", utf16("é😀\n").swap16(), "é😀\n"],
    ["Windows-1252", latin1("\x805 \x93hi\x94 café"), "€5 “hi” café"],
    ["a mark and a stray byte", stray("\ufeffcafé"), "\ufeffcafé\ufffd"],
    ["nothing", "", ""],
  ])("reads %s", async (_, content, text) => {
    expect(await workspaceWith({ "a b\nc": content }).call("read_file", { path: "a b\nc" })).toBe(text);
  });

  test("gives exact ranges, and numbers them for the model", async () => {
    const { call } = workspaceWith({ a: "one\ntwo\r\nthree\nfour" });
    const args = { path: "a", start_line: 2, end_line: 3 };
    expect(await call("read_file", args)).toBe("two\r\nthree\n");
    expect(toolNamed("read_file").display!("two\r\nthree\n", args)).toBe("2\ttwo\n3\tthree");
    expect(await call("read_file", { path: "a", start_line: 4 })).toBe("four");
    expect(await call("read_file", { path: "a", start_line: 9 })).toBe("");
    await expect(call("read_file", { ...args, end_line: 1 })).rejects.toThrow("before start_line");
  });

  test.each([
    ["Windows-1252 after a megabyte of ASCII", `${"a\n".repeat(600_000)}café`, latin1],
    [
      "UTF-16 whose characters hold a line end's bytes",
      `\ufeff\n${"\u0a05\u0100😀".repeat(200_000)}\n`,
      (text: string) => Buffer.from(text, "utf16le"),
    ],
  ])("reads %s in pieces", (_, text, save) => {
    expect([...piecesOf(workspaceWith({ a: save(text) }).at("a"), "a")].join("") === text).toBe(true);
  });

  test("an oversized file is refused whole, but can be read in ranges and searched", async () => {
    const { call, at } = workspaceWith({ big: Buffer.alloc(33_600_000, `${"é".repeat(49)}.\n`) });
    appendFileSync(at("big"), "needle\n");
    await expect(call("read_file", { path: "big" })).rejects.toMatchObject({ code: "EFBIG" });
    await expect(call("edit_file", { path: "big", old_string: "needle", new_string: "" })).rejects.toMatchObject({
      code: "EFBIG",
    });
    expect(await call("read_file", { path: "big", start_line: 336_000 })).toBe(`${"é".repeat(49)}.\nneedle\n`);
    expect(await call("grep", { pattern: "needle|\ufffd" })).toEqual([{ path: "big", line: 336_001, text: "needle" }]);
  });
});

test.each([
  ["read_file", { path: "missing" }, "ENOENT"],
  ["read_file", { path: "dangling" }, "ENOENT"],
  ["read_file", { path: "loop" }, "ELOOP"],
  ["read_file", { path: "folder" }, "EISDIR"],
  ["read_file", { path: "fifo" }, "EINVAL"],
  ["read_file", { path: "a\0" }, "EINVAL"],
  ["read_file", { path: "binary" }, "EILSEQ"],
  ["write_file", { path: "fifo", content: "" }, "EINVAL"],
  ["write_file", { path: "folder", content: "" }, "EISDIR"],
  ["write_file", { path: "fifo", content: "", append: true }, "EINVAL"],
  ["write_file", { path: "binary/x", content: "", append: true }, "ENOTDIR"],
  ["write_file", { path: "binary", content: "", append: true, overwrite: false }, "EEXIST"],
  ["write_file", { path: "new/", content: "" }, "EISDIR"],
  ["write_file", { path: "binary/x", content: "" }, "ENOTDIR"],
  ["write_file", { path: "binary", content: "", overwrite: false }, "EEXIST"],
  ["write_file", { path: "new/x", content: "no!", encoding: "base64" }, "EINVAL"],
  ["write_file", { path: "x".repeat(300), content: "" }, "ENAMETOOLONG"],
  ["edit_file", { path: "new/x", old_string: "a", new_string: "b" }, "ENOENT"],
  ["edit_file", { path: "binary", old_string: "a", new_string: "b" }, "EILSEQ"],
  ["grep", { pattern: "a", path: "fifo" }, "EINVAL"],
])("%s %j fails with %s and leaves nothing behind", async (name, args, code) => {
  const { call, at } = workspaceWith({ "folder/a": "", binary: Buffer.from([0x89, 0, 0, 1]) });
  execFileSync("mkfifo", [at("fifo")]);
  symlinkSync("nowhere", at("dangling"));
  symlinkSync("loop", at("loop"));
  await expect(call(name, args)).rejects.toMatchObject({ name: "ToolError", code });
  expect(execFileSync("ls", ["-A", at(".")], { encoding: "utf8" })).toBe("binary\ndangling\nfifo\nfolder\nloop\n");
});

describe("write_file", () => {
  test("makes folders, and carries bytes both ways", async () => {
    const { call, bytes } = workspaceWith();
    const all = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
    const file = { path: "a/b/c.bin", encoding: "base64" };
    expect(await call("write_file", { ...file, content: all.toString("base64"), overwrite: false })).toEqual({
      bytes: 256,
    });
    expect(bytes(file.path)).toEqual(all);
    expect(await call("read_file", file)).toBe(all.toString("base64"));
  });

  test("keeps the mode, and writes through links, dangling ones too", async () => {
    const { call, at, tree } = workspaceWith({ script: "old" });
    chmodSync(at("script"), 0o750);
    symlinkSync("script", at("link"));
    symlinkSync("later", at("dangling"));
    await call("write_file", { path: "link", content: "new" });
    await call("write_file", { path: "dangling", content: "made" });
    expect(tree()).toEqual({ script: "new", link: "-> script", dangling: "-> later", later: "made" });
    expect(statSync(at("script")).mode & 0o777).toBe(0o750);
  });

  test("gives a new file its mode, and leaves an old one's", async () => {
    const { call, at } = workspaceWith({ old: "" });
    chmodSync(at("old"), 0o640);
    for (const path of ["new", "old"]) await call("write_file", { path, content: "x", mode: 0o400 });
    await call("write_file", { path: "log", content: "x", mode: 0o600, append: true });
    expect(["new", "old", "log"].map((path) => statSync(at(path)).mode & 0o777)).toEqual([0o400, 0o640, 0o600]);
  });

  test("appends to a log that a program holds open, without copying it", async () => {
    const { call, at } = workspaceWith({ log: "" });
    const log = openSync(at("log"), "a+");
    // A hole, which takes no room on the disk.
    const size = 2 ** 36;
    ftruncateSync(log, size);
    writeSync(log, "1\n");
    await call("write_file", { path: "log", content: "é\n", append: true });
    writeSync(log, "3\n");
    closeSync(log);
    expect(readPart(at("log"), size, 99).toString()).toBe("1\né\n3\n");
  });

  test("appends in order, and in UTF-16 to UTF-16", async () => {
    const { call, bytes } = workspaceWith({ wide: utf16("a") });
    await Promise.all([..."abcdef"].map((content) => call("write_file", { path: "log", content, append: true })));
    await call("write_file", { path: "wide", content: "é", append: true });
    expect(bytes("log").toString()).toBe("abcdef");
    expect(bytes("wide")).toEqual(utf16("aé"));
  });

  test.each([
    ["Windows-1252", latin1("café"), latin1("caféé\x80"), latin1("é\x80")],
    ["UTF-16BE", utf16("a").swap16(), utf16("aé€").swap16(), utf16("é€").swap16()],
    ["UTF-8 with a mark", "\ufeffa", "\ufeffaé€", "\ufeffé€"],
    ["a binary file", latin1("\0\xff"), Buffer.concat([latin1("\0\xff"), Buffer.from("é€")]), "é€"],
  ])("appends to and rewrites %s in its own encoding, unless told to convert", async (_, old, appended, rewritten) => {
    const { call, bytes } = workspaceWith({ a: old, b: old, c: old });
    await call("write_file", { path: "a", content: "é€", append: true });
    await call("write_file", { path: "b", content: "é€" });
    await call("write_file", { path: "c", content: "é€", encoding: "utf-8" });
    expect(["a", "b", "c"].map(bytes)).toEqual([appended, rewritten, "é€"].map((content) => Buffer.from(content)));
  });

  test("writing back what was read changes no byte", () => {
    const property = fc.property(marks, anyBytes, (mark, rest) => {
      const old = Buffer.concat([Buffer.from(mark), rest]);
      expect(encodeRewritten("a", `${textOf(old)}!`, old)).toEqual(Buffer.concat([old, Buffer.from("!")]));
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test.each([
    [latin1("café"), "✓"],
    [stray("\ufeffa"), "\ufffd\ufffd"],
  ])("refuses text that it could not keep", async (old, content) => {
    const { call, bytes } = workspaceWith({ a: old });
    await expect(call("write_file", { path: "a", content })).rejects.toThrow('encoding: "utf-8"');
    expect(bytes("a")).toEqual(old);
  });

  test("previews are unified diffs that change nothing", async () => {
    const { session, tree } = workspaceWith({ a: "one\ntwo\n" });
    const edit = { path: "a", old_string: "two", new_string: "2" };
    expect(await toolNamed("edit_file").preview!(edit, session)).toBe(
      "--- a\n+++ a\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n",
    );
    expect(await toolNamed("write_file").preview!({ path: "b", content: "x\n" }, session)).toContain(
      "+++ b\n@@ -0,0 +1,1 @@\n+x",
    );
    expect(await toolNamed("edit_file").preview!({ ...edit, old_string: "six" }, session)).toContain("is not in");
    expect(tree()).toEqual({ a: "one\ntwo\n" });
  });
});

describe("edit_file", () => {
  test.each([
    ["a mark and CRLF", "\ufeffa\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "\ufeffx\r\ny\r\nz\r\nc\r\n"],
    ["mixed line ends", "a\r\nb\nc\r\nd\n", "a\nb\nc", "1\n2\n3", "1\r\n2\n3\r\nd\n"],
    ["a new line in a CRLF line", "a\nb\r\nc\n", "b", "b\nb", "a\nb\r\nb\r\nc\n"],
    ["a new line in an unended line", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
    ["a match that starts with a line end", "a\r\nb\r\n", "\nb", "", "a\r\n"],
    ["CRLF asked of an LF file", "a\nb\n", "a\r\nb", "c\r\nd", "c\nd\n"],
    ["dollar signs", "a", "a", "$& $1 $$", "$& $1 $$"],
    ["Windows-1252", latin1("\x93café\x94 £\x81"), "é” £", "è” €", latin1("\x93cafè\x94 \x80\x81")],
    ["a stray byte in UTF-8", stray("café 日本"), "caf", "th", stray("thé 日本")],
    ["a mark and a stray byte", stray("\ufeffcafé"), "é", "€", stray("\ufeffcaf€")],
    ["the stray byte itself", stray("\ufeffcafé"), "\ufffd", "!", "\ufeffcafé!"],
    ["half a pair in UTF-16", utf16("\ud800 a"), "a", "b", utf16("\ud800 b")],
    ["UTF-16LE", utf16("a\r\nb"), "a\nb", "😀\n", utf16("😀\r\n")],
    ["UTF-16BE", utf16("ab").swap16(), "b", "é", utf16("aé").swap16()],
  ])("keeps the rest with %s", async (_, before, old_string, new_string, after) => {
    const { call, bytes } = workspaceWith({ a: before });
    expect(await call("edit_file", { path: "a", old_string, new_string })).toEqual({ replacements: 1 });
    expect(bytes("a")).toEqual(Buffer.from(after));
  });

  test("changes no byte outside the match", () => {
    const property = fc.property(marks, anyBytes, anyBytes, (mark, head, tail) => {
      const around = (text: string) => Buffer.concat([Buffer.from(mark), head, Buffer.from(text), tail]);
      expect(applyEdit(around("X\r\nY"), { path: "a", old_string: "X\nY", new_string: "Z\n!" }).bytes).toEqual(
        around("Z\r\n!"),
      );
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test("needs one match, or replace_all", async () => {
    const { call, tree } = workspaceWith({ a: "x\r\ny\r\nx\r\n", b: "aaa" });
    const edit = { path: "a", old_string: "x\n", new_string: "" };
    await expect(call("edit_file", edit)).rejects.toThrow('occurs 2 times in "a" (lines 1, 3)');
    await expect(call("edit_file", { ...edit, path: "b", old_string: "aa" })).rejects.toThrow("occurs 2 times");
    expect(await call("edit_file", { ...edit, replace_all: true })).toEqual({ replacements: 2 });
    expect(tree()).toEqual({ a: "y\r\n", b: "aaa" });
  });

  test("a miss shows the nearest text", async () => {
    const { call } = workspaceWith({
      a: "function a() {\n\treturn 1;\n}\nfunction total(items) {\n\treturn sum(items);\n}\n",
    });
    const edit = { path: "a", old_string: "function total(item) {\n  return sum(items);", new_string: "" };
    await expect(call("edit_file", edit)).rejects.toThrow(
      /is:\n4\tfunction total\(items\) \{\n5\t\treturn sum\(items\);$/,
    );
  });

  test("refuses a character that Windows-1252 cannot hold", async () => {
    const { call } = workspaceWith({ a: latin1("café") });
    await expect(call("edit_file", { path: "a", old_string: "é", new_string: "é✓" })).rejects.toThrow('has no "✓"');
  });

  test("parallel edits of one file all apply", async () => {
    const numbers = Array.from({ length: 40 }, (_, index) => index);
    const { call, tree } = workspaceWith({ a: numbers.map((n) => `<${n}>`).join("") });
    await Promise.all(numbers.map((n) => call("edit_file", { path: "a", old_string: `<${n}>`, new_string: `[${n}]` })));
    expect(tree()).toEqual({ a: numbers.map((n) => `[${n}]`).join("") });
  });
});
