import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { loadSettings } from "../../../client/config/index.ts";
import { parseLayer } from "../../../client/config/layer.ts";
import { settingPaths } from "../../../client/config/schema-fields.ts";
import { parseJson } from "../../../core/json.ts";
import { parseLenientJson } from "../../../core/host/files/data-file.ts";
import { PACKAGE_ROOT } from "../../../core/host/paths.ts";
import { settingsSchema } from "../../../core/settings/index.ts";
import { tempFolder } from "../../support/basics.ts";

const load = async (files: Record<string, string | Uint8Array>) =>
  (await loadSettings({ workspace: tempFolder(), env: { PERDURE_HOME: tempFolder(files) } })).settings;

const clean = { provider: "openai", max_steps: 7, system_prompt: "Café", policy: { read_only: true, deny: ["shell"] } };
const json = JSON.stringify(clean, null, 2);
const yaml = "provider: openai\nmax_steps: 7\nsystem_prompt: Café\npolicy:\n  read_only: true\n  deny:\n    - shell\n";

test.each<[string, string, string | Uint8Array]>([
  ["a BOM and CRLF", "config.json", `\ufeff${json.replaceAll("\n", "\r\n")}`],
  ["UTF-16 LE", "config.json", Buffer.from(`\ufeff${json}`, "utf16le")],
  ["UTF-16 BE", "config.yml", Buffer.from(`\ufeff${yaml}`, "utf16le").swap16()],
  ["Windows-1252", "config.yaml", Buffer.from(yaml, "latin1")],
  [
    "comments and a trailing comma",
    "config.jsonc",
    `// a\n\n# b\n${json.replace(/\n}$/, ', /* c */ "//": 1, "$schema": "x",}')}`,
  ],
  ["document marks and an empty key", "CONFIG.YAML", `---\n${yaml}model:\n---\n`],
  [
    "other spellings",
    "config.yaml",
    'Provider: OpenAI\nmaxSteps: "7"\nsystem-prompt: Café\nPOLICY: { readOnly: yes, deny: shell }',
  ],
])("a file with %s reads as the clean one", async (_, name, content) => {
  expect(await load({ [name]: content })).toEqual(settingsSchema.parse(clean));
});

test.each(["config.json", "config.yaml"])("an empty %s sets nothing", async (name) => {
  expect(await load({ [name]: "\n# nothing yet\n" })).toEqual(settingsSchema.parse({}));
});

test.each<[Record<string, string>, string]>([
  [{ "config.json": '{"max_stpes": 1}' }, 'Did you mean "max_steps"?'],
  [{ "config.json": '{"policy": {"denny": []}}' }, '"policy.denny" is not a setting. Did you mean "deny"?'],
  [{ "config.json": '{"deny": []}' }, 'Did you mean "policy: { deny }"?'],
  [{ "config.json": '{"__proto__": {"max_steps": 1}}' }, '"__proto__" is not a setting'],
  [{ "config.json": '{"max_steps": 1, "maxSteps": 2}' }, "set twice"],
  [{ "config.json": '{"max_steps": 1,\n"max_steps": 2}' }, '"max_steps" is given a second value at line 2'],
  [{ "config.json": '{"max_steps": "many"}' }, "max_steps: expected number"],
  [{ "config.json": '{"policy": {"allow": ["shell(ls"]}}' }, 'policy.allow.0: "shell(ls" is not a rule'],
  [{ "config.json": '{\n"model": "a"\n"effort": "low"}' }, "comma expected at line 3"],
  [
    { "config.json": '{"policy": {"denied_paths": ["*.{db,sqlite}"]}}' },
    "policy.denied_paths.0: patterns have no {a,b}",
  ],
  [{ "config.json": '{"policy": {"ask": ["write_file({a,b}/**)"]}}' }, "policy.ask.0: patterns have no {a,b}"],
  [{ "config.json": '{"policy": {"allow": ["web_fetch(https://example.com/docs/*)"]}}' }, "Name only the host"],
  [{ "config.json": "[1]" }, "The top level: expected object"],
  [{ "config.json": "[".repeat(100_000) }, "nested too deeply"],
  [{ "config.yaml": "model: a\nmodel: b" }, "line 2"],
  [{ "config.yaml": "model: a\n---\nmodel: b" }, "several documents"],
  [{ "config.json": "{}", "config.yml": "" }, "config.json and config.yml. Keep one"],
  [{ "config.json/a": "" }, "not a regular file"],
])("mistake %# is named", async (files, message) => {
  await expect(load(files)).rejects.toMatchObject({ name: "UsageError", message: expect.stringContaining(message) });
});

test("lenient JSON reads strict JSON as the strict parser does", async () => {
  await fc.assert(
    fc.asyncProperty(fc.json(), async (text) => expect(await parseLenientJson(text)).toEqual(parseJson(text))),
    { seed: 1, numRuns: 300 },
  );
});

test("any value for any setting is accepted or refused as a usage error", () => {
  const keys = fc.constantFrom(...settingPaths(settingsSchema).map((each) => each.keys));
  fc.assert(
    fc.property(keys, fc.oneof(fc.jsonValue(), fc.constantFrom("true", "1", [], {})), (path, value) => {
      try {
        parseLayer(
          path.reduceRight((inner: unknown, key) => ({ [key]: inner }), value),
          "a test",
        );
      } catch (error) {
        expect(error).toMatchObject({ name: "UsageError" });
      }
    }),
    { seed: 1, numRuns: 1000 },
  );
});

test("the manual lists every setting", () => {
  const manual = readFileSync(join(PACKAGE_ROOT, "docs/configuration.md"), "utf8");
  expect(Object.keys(settingsSchema.shape).filter((key) => !manual.includes(`\`${key}\``))).toEqual([]);
});
