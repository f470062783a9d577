import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import fc from "fast-check";
import { createManifestSource } from "../../activities/tools/manifests/index.ts";
import { fillTemplate, parseTemplate } from "../../activities/tools/manifests/template.ts";
import { stopProcesses } from "../../core/host/processes/index.ts";
import { tempFolder } from "../support/basics.ts";
import { callContext, sessionContext } from "../support/tool-context.ts";

const COUNT_LINES = {
  name: "count_lines",
  description: "Count a file's lines.",
  parameters: { path: { type: "string", required: true } },
  implementation: { type: "shell", command_template: "wc -l < {path}" },
};

const YAML = `# Our tools
name: count_lines
description: Count a file's lines.

parameters:
  path: { type: string, required: true }
implementation:
  type: shell
  command_template: wc -l < {path}
`;

const withTemplate = (command_template: string, parameters: object = COUNT_LINES.parameters) => ({
  ...COUNT_LINES,
  parameters,
  implementation: { type: "shell", command_template },
});

async function load(files: Record<string, string | Uint8Array>, absent: string[] = []) {
  const folder = tempFolder(files);
  const manifests = [...Object.keys(files), ...absent].map((name) => join(folder, name));
  const session = sessionContext({ workspace: tempFolder({ "it's a $file": "a\nb\n" }), settings: { manifests } });
  const { tools, missing } = await createManifestSource().offer(session);
  const run = async (args: any): Promise<any> => tools[0]!.run(args, callContext(session));
  return { tools, missing, session, run };
}

describe("a manifest", () => {
  const json = JSON.stringify(COUNT_LINES, null, 2);
  test.each([
    ["t.json", "plain", json],
    ["t.json", "a list, with a comment and a trailing comma", `// ours\n[${json},]`],
    ["t.json", "in UTF-16", Buffer.from(`\ufeff${json}`, "utf16le")],
    [
      "t.json",
      "in other letter case",
      json.replace("command_template", "commandTemplate").replace('"shell"', '"Shell"'),
    ],
    ["t.yaml", "plain", YAML],
    ["my tools.YML", "with a BOM and CRLF", `\ufeff${YAML.replaceAll("\n", "\r\n")}`],
    ["t.yaml", "as typed", YAML.replace("name", "Name").replace("string", "String").replace("true", "yes")],
  ])("%s, %s, gives the tool", async (name, _, content) => {
    const { tools, missing, run } = await load({ [name]: content });
    expect(missing).toEqual([]);
    expect(tools).toMatchObject([{ path: ["count_lines"], source: `manifest:${name}`, effects: ["execute"] }]);
    expect(tools[0]!.input).toEqual({
      type: "object",
      properties: { path: { type: "string" } },
      required: ["path"],
      additionalProperties: false,
    });
    expect((await run({ path: "it's a $file" })).stdout.trim()).toBe("2");
  });

  test("shows policy and people the command with its values", async () => {
    const { tools, session } = await load({ "t.yaml": YAML });
    expect(await tools[0]!.inspect!({ path: "a; b" }, session)).toEqual({
      subjects: [{ kind: "command", command: "wc -l < 'a; b'", sandboxed: false }],
    });
    expect(await tools[0]!.preview!({ path: "src/a.ts" }, session)).toBe("wc -l < src/a.ts");
  });

  test("fills in defaults, leaves out what is absent, and writes other types as JSON", async () => {
    const parameters = { n: { type: "integer", default: 2 }, toString: {}, list: { type: "array" } };
    const manifest = withTemplate("printf '[%s]' $(( {n} * 2 )) {toString} {list}", parameters);
    const { run } = await load({ "t.json": JSON.stringify(manifest) });
    expect((await run({ list: ["a b", 1] })).stdout).toBe('[4][["a b",1]]');
    expect((await run({ n: 5, toString: "" })).stdout).toBe("[10][]");
    await expect(run({ toString: "\0" })).rejects.toThrow("NUL");
  });

  test("gives defaults and choices their parameter's type", async () => {
    const { tools, run } = await load({
      "t.yaml": `name: a
description: ""
parameters:
  version: { default: 3.10, enum: [3.9, 3.10] }
  n: { type: integer, default: "3" }
  share: { type: number, default: 0.50 }
  all: { type: boolean, default: no }
implementation: { type: shell, command_template: "echo {version} {n} {share} {all}" }`,
    });
    expect(tools[0]!.input).toMatchObject({ properties: { version: { enum: ["3.9", "3.10"] }, n: { default: 3 } } });
    expect((await run({})).stdout).toBe("3.10 3 0.5 false\n");
  });

  test("whose command is slow throws StillRunning, unless it has a timeout", async () => {
    const run = async (extra: object) => {
      const implementation = { type: "shell", command_template: "until [ -e go ]; do sleep 0.02; done", ...extra };
      const { tools, session } = await load({
        "t.json": JSON.stringify({ name: "t", description: "", implementation }),
      });
      const settings = { ...session.settings, foreground_seconds: 0.001 };
      try {
        return await tools[0]!.run({}, callContext({ ...session, settings }));
      } finally {
        await stopProcesses(session.folder);
      }
    };
    await expect(run({})).rejects.toMatchObject({ name: "StillRunning" });
    expect(await run({ timeout: 0.2 })).toMatchObject({ status: "timed_out" });
  });

  test("can set a timeout", async () => {
    const implementation = { type: "shell", command_template: "sleep 40", timeout: "0.02" };
    const { run } = await load({ "t.json": JSON.stringify({ name: "slow", description: "", implementation }) });
    expect((await run({})).status).toBe("timed_out");
  });

  test.each([
    ["", "it is empty"],
    ["{", "line 1"],
    ["7", "expected object"],
    [{ ...COUNT_LINES, name: undefined }, "name: missing"],
    [{ ...COUNT_LINES, name: "count lines" }, "name: use up to 64 letters"],
    [{ ...COUNT_LINES, Name: "other" }, "Name (a second time)"],
    [[COUNT_LINES, { ...COUNT_LINES, paramters: {} }], 'tool 2, unknown key "paramters"; the keys are name,'],
    [{ ...COUNT_LINES, implementation: { type: "http", command_template: "x" } }, "implementation.type"],
    [withTemplate("cat {path}", { path: { type: "file" } }), "parameters.path.type"],
    [withTemplate("cat {a b}", { "a b": {} }), "parameters.a b: use up to 64 letters"],
    [withTemplate("echo {n}", { n: { type: "integer", default: "few" } }), "n.default: expected the type integer"],
    [withTemplate("cat {pth}"), "never uses the parameter path"],
    [withTemplate("cat ${path}"), "Write {path}"],
    [withTemplate("cat '{path}"), "lacks a closing '"],
    [withTemplate("echo $(( ({path}) + 1 ))"), "is in arithmetic"],
    [withTemplate("cat <<'END'\n{path}\nEND"), "Unquote its delimiter"],
  ])("broken as %j is named, and the others still load", async (content, reason) => {
    const text = typeof content === "string" ? content : JSON.stringify(content);
    const { tools, missing } = await load({ "bad.json": text, "good.yaml": YAML });
    expect(tools).toMatchObject([{ source: "manifest:good.yaml" }]);
    expect(missing).toEqual([{ name: "manifest:bad.json", broken: true, reason: expect.stringContaining(reason) }]);
  });

  test("that is absent, or repeats a name, is named", async () => {
    const { tools, missing } = await load({ "a.yaml": YAML, "b.yaml": YAML }, ["c.yaml"]);
    expect(tools).toHaveLength(1);
    expect(missing).toMatchObject([
      { reason: expect.stringContaining("as manifest:a.yaml already does"), broken: true },
      { reason: expect.stringContaining("no such file"), broken: true },
    ]);
  });
});

describe("a template", () => {
  const names = new Set(["v"]);
  const cwd = tempFolder({ "a-file": "" });
  const run = (script: string, variables = {}) =>
    execFileSync("bash", ["-c", script], {
      cwd,
      env: { PATH: process.env.PATH, ...variables },
      stdio: ["ignore", "pipe", "pipe"],
    }).toString();

  // Each prints its arguments with a NUL after each, and V stands for the value.
  const PLACES = {
    "printf '%s\\0' {v}": "V\0",
    "printf '%s\\0' a{v}b {v}{v}": "aVb\0VV\0",
    "printf '%s\\0' 'a \"{v}\" \\'": 'a "V" \\\0',
    'printf \'%s\\0\' "it\'s \\"{v}\\" $#{v}"': 'it\'s "V" 0V\0',
    "printf '%s\\0' $'\\'{v}\\t'": "'V\t\0",
    "printf '%s\\0' \"$(printf %s. {v} '{v}' \"{v}\")\"": "V.V.V.\0",
    "printf '%s\\0' \"${unset:-x}\" \\{v} {other} {v} # it's {v}": "x\0{v}\0{other}\0V\0",
    "cat <<END; printf %s {v}\nit's \"{v}\"\nEND\nprintf %s '{v}'": 'it\'s "V"\nVV',
    "cat <<-'END'\n\tit's\n\tEND\ncat <<< {v}": "it's\nV\n",
  };
  const pieces = [
    "'",
    '"',
    "\\",
    "$",
    "`",
    " ",
    "\n",
    "\t",
    "*",
    "?",
    ";",
    "&",
    "|",
    "(",
    ")",
    "{v}",
    "#",
    "!",
    "~",
    "-",
    "é",
    "😀",
    "$(touch made)",
    "`touch made`",
    "${PATH}",
    "> made",
  ];
  const values = fc.string({ unit: fc.oneof(fc.constantFrom(...pieces), fc.string({ minLength: 1, maxLength: 1 })) });

  test("keeps any value one piece of text, in any quotes, and shows the command that it runs", () => {
    const source = Object.keys(PLACES).join("\n");
    const template = parseTemplate(source, names);
    const property = fc.property(values, (value) => {
      const { script, variables, text } = fillTemplate(template, new Map([["v", value]]));
      const expected = Object.values(PLACES).join("").split("V").join(value);
      expect(run(script, variables)).toBe(expected);
      expect(run(text)).toBe(expected);
      expect(readdirSync(cwd)).toEqual(["a-file"]);
    });
    fc.assert(property, { seed: 1, numRuns: 60, examples: [[""], ...pieces.map((piece) => [piece] as [string])] });
  });

  test("keeps a value whole in backquotes, and when it is a here-document's delimiter", () => {
    const template = parseTemplate('printf %s "`printf %s. {v}`"; cat <<END\n{v}\nEND', names);
    const value = "a  `b`\nEND\nc";
    const { script, variables } = fillTemplate(template, new Map([["v", value]]));
    expect(run(script, variables)).toBe(`${value}.${value}\n`);
  });

  test("of any text is refused or kept unchanged around its placeholders", () => {
    const unit = fc.constantFrom(...pieces, "<<", "E", "$(", "$((", "$'");
    const property = fc.property(fc.string({ unit, maxLength: 12 }), (source) => {
      let template;
      try {
        template = parseTemplate(source, names);
      } catch (error: any) {
        return error.name === "SyntaxError";
      }
      return template.map((part) => (typeof part === "string" ? part : "{v}")).join("") === source;
    });
    fc.assert(property, { seed: 1, numRuns: 3000 });
  });
});
