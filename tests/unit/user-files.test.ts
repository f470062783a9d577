import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { systemPrompt } from "../../activities/engine/toolbox/system-prompt.ts";
import { buildToolbox } from "../../activities/engine/toolbox/toolbox.ts";
import { decodeBody } from "../../activities/tools/web/body.ts";
import { readDataFile } from "../../core/host/files/data-file.ts";
import { readUserText } from "../../core/host/files/text-file.ts";
import { tempFolder } from "../support/basics.ts";
import { sessionContext } from "../support/tool-context.ts";

const saved = (name: string, content: string | Uint8Array) => join(tempFolder({ [name]: content }), name);
const bytes = (text: string) => Buffer.from(text, "latin1");
const APPENDED = Buffer.concat([Buffer.from("Use tabs.\r\n"), Buffer.from("No emoji.\r\n", "utf16le")]);

describe("text", () => {
  test.each([
    ["Windows-1252", bytes("\x93caf\xe9\x94 \x96 5 \x80"), "“café” – 5 €"],
    ["a BOM and a stray byte", bytes("\xef\xbb\xbfa\x96\x96"), "a\ufffd\ufffd"],
    ["lone CRs", "a\rb\r", "a\nb\n"],
    ["UTF-16 BE", Buffer.from("\ufeffcafé\r\n", "utf16le").swap16(), "café\n"],
  ])("in %s", (_, content, text) => {
    expect(readUserText(saved("a", content), "script")).toBe(text);
  });

  test.each([
    ["UTF-16 added to UTF-8", APPENDED, 2],
    ["Cyrillic UTF-16 with no BOM", Buffer.from("Привет всем", "utf16le"), 1],
    ["UTF-32", bytes("\xff\xfe\0\0a\0\0\0"), 1],
  ])("in %s is refused", (_, content, line) => {
    expect(() => readUserText(saved("a", content), "script")).toThrow(new RegExp(`line ${line} .* Save it as UTF-8`));
  });

  test.each([
    ["text/plain; charset=windows-1252", "5 \x80", false, "5 €"],
    ["text/csv", "\x805 \x93hi\x94", false, "€5 “hi”"],
    ["text/plain; charset=unheard-of", "\xc3\xa9", false, "é"],
    ["text/plain; charset=shift_jis", "\x93\xfa", false, "日"],
    ["text/plain; charset=latin1", "\xff\xfe\xac\x20", false, "€"],
    ["application/json", '"\xc3\xa9\xff"', false, '"é\ufffd"'],
    ["text/plain", "\xc3\xa9 \xc3", true, "é "],
  ])("from the web, as %s: %j", (type, content, truncated, text) => {
    expect(decodeBody({ bytes: bytes(content), headers: { "content-type": type }, truncated } as any)).toBe(text);
  });
});

describe("data", () => {
  test.each([
    ["a.yaml", "a:\n\u00a0\u00a0b: 1.50\n", { a: { b: 1.5 } }],
    ["a.json", '{\n\u00a0 "a": [1.50, 100000000000000000000]\n}', { a: [1.5, "100000000000000000000"] }],
    ["a.json", '{"id": 1234567890123456789, "n": 1e20}', { id: "1234567890123456789", n: 1e20 }],
    ["a.yaml", "[-1234567890123456789, 0x112210F47DE98115]", ["-1234567890123456789", "1234567890123456789"]],
    ["a.yaml", "007: x", { "007": "x" }],
  ])("%s: %j", async (name, content, value) => {
    expect(await readDataFile(saved(name, content), "input file")).toEqual(value);
  });

  test.each([
    ["a.json", "```json\n{}\n```", "remove the ``` lines"],
    ["a.yaml", "```yaml\na: 1\n```", "remove the ``` lines"],
    ["a.json", "{“a”: 1}", "straight double quotes"],
    ["a.json", "{'a': 1}", "straight double quotes"],
    ["a.json", '{"a":\u00a01}', "no-break space"],
    ["a.yaml", "a:\u00a01\nb: 2", "no-break space"],
    ["a.json", '{"a": True}', "invalid symbol at line 1, column 7"],
    ["a.txt", "a: 1", "must end in .yaml"],
    ["a.json", String.raw`{"a": "C:\Users"}`, "invalid escape character at line 1"],
    ["a.json", '"a": {}', "end of file expected at line 1, column 4"],
    ["a.yaml", "run: {program} --help", "at line 1, column 16"],
    ["a.yaml", "description: Note: slow", "Nested mappings are not allowed"],
    ["a.TOML", "[a]", "TOML is not supported"],
  ])("%s: %j is refused", async (name, content, message) => {
    await expect(readDataFile(saved(name, content), "input file")).rejects.toMatchObject({
      name: "UsageError",
      message: expect.stringContaining(message),
    });
  });
});

describe("a workspace's guide", () => {
  async function promptFor(files: Record<string, string | Uint8Array>) {
    const context = sessionContext({ workspace: tempFolder(files) });
    const toolbox = await buildToolbox(context, { sources: [], shapes: new Map() });
    const warnings: string[] = [];
    return { prompt: systemPrompt(toolbox, (text) => void warnings.push(text)), warnings };
  }

  test("is found in any letter case", async () => {
    expect((await promptFor({ "agents.md": "Use tabs.", "CLAUDE.md": "Use spaces." })).prompt).toMatch(/Use tabs\.$/);
    expect((await promptFor({ "Claude.MD": "Use spaces." })).prompt).toMatch(/Use spaces\.$/);
  });

  test("loses its middle only with a warning", async () => {
    expect((await promptFor({ "AGENTS.md": "x".repeat(40_000) })).warnings).toEqual([]);
    expect((await promptFor({ "AGENTS.md": "x".repeat(40_001) })).warnings).toEqual([expect.stringMatching(/middle/)]);
  });

  test("is left out, with a warning, if it cannot be read", async () => {
    const { prompt, warnings } = await promptFor({ "AGENTS.md": APPENDED });
    expect(prompt).not.toContain("Use tabs");
    expect(warnings).toEqual([expect.stringMatching(/AGENTS\.md: line 2 .* Save it as UTF-8/)]);
  });
});
