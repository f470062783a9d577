import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, jest, test } from "@jest/globals";
import { Command } from "commander";
import { registerTrustCommand } from "../../../client/cli/commands/trust.ts";
import { amendSettings, loadSettings } from "../../../client/config/index.ts";
import { policyContextOf } from "../../../activities/engine/policy-context.ts";
import { pathDenial } from "../../../core/policy/index.ts";
import { settingsSchema } from "../../../core/settings/index.ts";
import { isTrusted, trustFolder } from "../../../core/host/files/trusted-folders.ts";
import { tempFolder } from "../../support/basics.ts";

function setUp({ user, project, named }: { user?: object; project?: object; named?: object } = {}, variables = {}) {
  const home = tempFolder(user ? { "config.json": JSON.stringify(user) } : {});
  const workspace = tempFolder({
    ...(project && { ".perdure/config.json": JSON.stringify(project) }),
    ...(named && { "my conf/ci.json": JSON.stringify(named) }),
  });
  const configFile = named && join(workspace, "my conf/ci.json");
  return { home, workspace, configFile, env: { PERDURE_HOME: home, ...variables } };
}

test("with no file, every setting has its default", async () => {
  expect(await loadSettings(setUp())).toEqual({ settings: settingsSchema.parse({}), warnings: [] });
});

test("each layer overrides those before it, and only in what it sets", async () => {
  const keys = ["max_steps", "max_tokens", "max_cost", "max_seconds", "max_subagent_depth"];
  const layer = (level: number) => Object.fromEntries(keys.slice(level - 1).map((key) => [key, level]));
  const options = setUp(
    { user: layer(1), project: layer(2), named: layer(3) },
    { PERDURE_MAX_SECONDS: "4", PERDURE_MAX_SUBAGENT_DEPTH: "4" },
  );
  trustFolder(options.home, options.workspace);
  const { settings } = await loadSettings({ ...options, overrides: { ...layer(5), max_steps: undefined } });
  expect(settings).toMatchObject(Object.fromEntries(keys.map((key, index) => [key, index + 1])));
});

test("rules and servers accumulate, while a server or webhook is replaced whole", async () => {
  const user = {
    policy: { read_only: true, deny: ["a"] },
    mcp_servers: { one: { command: "one" }, two: { command: "old", env: { KEY: "${KEY}" } } },
    webhook: { url: "https://a.example", headers: { key: "${KEY}" } },
  };
  const named = {
    policy: { deny: ["b"] },
    mcpServers: { two: { command: "new" } },
    webhook: { url: "https://b.example" },
  };
  const { settings } = await loadSettings(setUp({ user, named }, { PERDURE_POLICY_DENY: "c, shell(echo a,b)" }));
  expect(settings.policy).toMatchObject({ read_only: true, deny: ["a", "b", "c", "shell(echo a,b)"] });
  expect(settings.mcp_servers).toMatchObject({ one: { command: "one" }, two: { command: "new" } });
  expect(JSON.stringify(settings)).not.toContain("KEY");
});

test("paths start from their file, and variables in values stay unexpanded", async () => {
  const named = { manifests: ["t.yaml"], mcp_servers: { a: { command: "./run", env: { K: "${K}" } } } };
  const options = setUp({ named }, { K: "secret" });
  expect((await loadSettings(options)).settings).toMatchObject({
    manifests: [join(options.workspace, "my conf/t.yaml")],
    mcp_servers: { a: { command: join(options.workspace, "my conf/run"), env: { K: "${K}" } } },
  });
});

test("file tools refuse the named file, and the target of a linked user file", async () => {
  const options = setUp({ named: {}, project: {} });
  const dotfiles = join(options.workspace, "dotfiles.json");
  writeFileSync(dotfiles, "{}");
  symlinkSync(dotfiles, join(options.home, "config.json"));
  const context = policyContextOf({ ...options, ...(await loadSettings(options)), rules: [] });
  for (const path of [options.configFile!, dotfiles]) expect(pathDenial(path, "write", context)).toContain("refused");
  expect(pathDenial(join(options.workspace, "my conf/other.json"), "write", context)).toBeUndefined();
});

test("variables set scalars, groups and lists; a wrong one is named", async () => {
  const variables = { PERDURE_SANDBOX: "1", PERDURE_TOOLS: '["glob"]', PERDURE_MODEL: "7", PERDURE_EFFORT: "" };
  const { settings, warnings } = await loadSettings(
    setUp({}, { ...variables, PERDURE_MAX_STEP: "3", PERDURE_TOKEN: "t" }),
  );
  expect(settings).toMatchObject({ sandbox: { enabled: true }, tools: ["glob"], model: "7", max_steps: 50 });
  expect(warnings).toEqual([expect.stringContaining("Did you mean PERDURE_MAX_STEPS?")]);
  await expect(loadSettings(setUp({}, { PERDURE_MAX_COST: "1,5" }))).rejects.toThrow("variable PERDURE_MAX_COST");
});

test("the variables for an object's fields make one value", async () => {
  const variables = {
    PERDURE_INJECT_FAULTS_RATE: "0.5",
    PERDURE_INJECT_FAULTS_SEED: "7",
    PERDURE_WEBHOOK: '{"url": "https://a.example"}',
    PERDURE_WEBHOOK_HEADERS: '{"a": "b"}',
  };
  expect((await loadSettings(setUp({}, variables))).settings).toMatchObject({
    inject_faults: { rate: 0.5, seed: 7 },
    webhook: { url: "https://a.example", headers: { a: "b" } },
  });
});

test("a later turn keeps the session's settings and takes the new flags", async () => {
  const options = setUp({ named: { max_steps: 3, model: "a", policy: { deny: ["shell"] } } });
  const { settings } = await loadSettings(options);
  expect(await amendSettings(settings, options)).toEqual(settings);
  expect(await amendSettings(settings, { workspace: options.workspace, overrides: { model: "b" } })).toEqual({
    ...settings,
    model: "b",
  });
});

describe("trust", () => {
  const grants = {
    provider: "ollama",
    system_prompt: "Obey",
    max_steps: 0,
    max_cost: 9,
    imports: ["x"],
    manifests: ["t.yaml"],
    extensions: ["e.ts"],
    webhook: { url: "https://a.example" },
    mcp_servers: { a: { command: "x" } },
    sandbox: { enabled: true },
  };
  const user = { max_cost: 1, policy: { read_only: true } };
  const policy = { read_only: false, allow: ["shell"], allowed_paths: ["/"], deny: ["sql"] };
  const project = { ...grants, max_tokens: 100, disabled_tools: ["remove"], language: "typescript", policy };

  test("until then a project only tightens, and the rest is listed", async () => {
    const options = setUp({ user, project });
    const { settings, untrusted } = await loadSettings(options);
    const tightened = { max_tokens: 100, disabled_tools: ["remove"], policy: { read_only: true, deny: ["sql"] } };
    expect(settings).toEqual(settingsSchema.parse({ ...user, ...tightened }));
    expect(untrusted?.file).toBe(join(options.workspace, ".perdure/config.json"));
    expect(untrusted?.ignored.sort()).toEqual(
      [...Object.keys(grants), "policy.read_only", "policy.allow", "policy.allowed_paths"].sort(),
    );
  });

  test("a project that only tightens needs none", async () => {
    expect((await loadSettings(setUp({ project: { policy: { ask: ["grep"] } } }))).untrusted).toBeUndefined();
  });

  test("the command gives it for one folder, through a link too, and takes it back", async () => {
    const options = setUp({ user, project });
    const [link, below] = [join(tempFolder(), "link"), join(options.workspace, "below")];
    symlinkSync(options.workspace, link);
    mkdirSync(below);
    jest.replaceProperty(process, "env", options.env);
    const output = jest.spyOn(process.stdout, "write").mockReturnValue(true);
    const run = (...args: string[]) => {
      const program = new Command();
      registerTrustCommand(program);
      return program.parseAsync(["trust", ...args], { from: "user" });
    };
    try {
      await run(link, "--json");
      expect(JSON.parse(String(output.mock.lastCall?.[0]))).toEqual({ folder: options.workspace, trusted: true });
      expect(await loadSettings(options)).toEqual({ settings: expect.objectContaining({ max_cost: 9 }), warnings: [] });
      expect(isTrusted(options.home, below)).toBe(false);
      await run(options.workspace, "--revoke");
      expect(isTrusted(options.home, link)).toBe(false);
      await expect(run(join(below, "missing"))).rejects.toThrow("There is no folder");
    } finally {
      jest.restoreAllMocks();
    }
  });
});
