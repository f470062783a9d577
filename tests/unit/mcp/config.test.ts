import { readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { loadSettings } from "../../../client/config/index.ts";
import { readMcpConfig } from "../../../client/config/mcp.ts";
import { readEnvFile } from "../../../core/host/mcp/env-file.ts";
import { resolveServer } from "../../../core/host/mcp/resolve.ts";
import { expandVariables } from "../../../core/host/environment/variables.ts";
import { settingsSchema } from "../../../core/settings/index.ts";
import { hoistMcpSecrets } from "../../../core/host/mcp/secrets.ts";
import { CORPORA, describeWithCorpora, tempFolder } from "../../support/basics.ts";

const read = (content: unknown) => {
  const bytes = typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content);
  return readMcpConfig(join(tempFolder({ "my servers.json": bytes }), "my servers.json"));
};
const parse = (servers: any) => settingsSchema.parse({ mcp_servers: servers }).mcp_servers;

describe("files", () => {
  const entry = { command: "run", args: ["-v"] };
  const commented = `// Mine\r\n{ "mcpServers": { "a": { "command": "run", /* loud */ "args": ["-v",], }, }, }\r\n`;

  test.each([
    ["Claude", { mcpServers: { a: { ...entry, env: null, autoApprove: [] } }, theme: {} }],
    ["VS Code", { inputs: [], servers: { a: { ...entry, sandboxEnabled: false } } }],
    ["VS Code's settings", { mcp: { servers: { a: entry } } }],
    ["a bare map", { _comment: "Mine", a: entry }],
    ["a list", { mcpServers: [{ name: "a", ...entry }] }],
    ["other letter case", { McpServers: { a: { Command: "run", Args: ["-v"] } } }],
    ["a list in other letter case", { "MCP Servers": [{ Name: "a", "command ": "run", ARGS: ["-v"] }] }],
    ["a command line", { a: { command: "run -v" } }],
    ["a command as a list", { mcp: { a: { command: ["run", "-v"] } } }],
    ["comments", commented],
    ["UTF-16", Buffer.from(`\ufeff${commented}`, "utf16le")],
  ])("%s", async (_title, content) => {
    expect(await read(content)).toEqual(parse({ a: entry }));
  });

  test.each([
    ["", "names no servers"],
    ['{ "name": "my-package" }', "names no servers"],
    ['{\n"mcpServers": { "a" }}', "line 2"],
    [{ mcpServers: "a" }, "neither a map nor a list"],
    [{ mcpServers: [entry] }, 'server 1 in the list has no "name"'],
    [{ mcpServers: { a: entry }, servers: { a: entry } }, 'two servers are named "a"'],
    [{ mcpServers: { a: { comand: "run" } } }, 'server "a": Give "command"'],
    [{ mcpServers: { a: { ...entry, url: "https://a.example" } } }, "not both"],
    [{ mcpServers: { a: { command: "run", args: "-v" } } }, "args: "],
    [{ mcpServers: { a: { type: "ws", url: "https://a.example" } } }, "type: "],
    [{ mcpServers: { a: { ...entry, timeout: "soon" } } }, "timeout_seconds: "],
    [{ mcpServers: { a: { url: "a.example" } } }, "must start with http"],
  ])("%j is refused", async (content, message) => {
    await expect(read(content)).rejects.toMatchObject({
      name: "UsageError",
      message: expect.stringContaining(message),
    });
  });
});

describe("entries", () => {
  test.each([
    [{ command: "a", disabled: true }, { enabled: false }],
    [
      { command: "a", Disabled: true, TIMEOUT: 5 },
      { enabled: false, timeout_seconds: 5 },
    ],
    [
      { command: "a", disabled: "yes", shared: "True", idleSeconds: "5" },
      { enabled: false, shared: true, idle_seconds: 5 },
    ],
    [{ command: "a", disabled: "false" }, { enabled: true }],
    [{ command: "/opt/My\\ App/run" }, { command: "/opt/My App/run", args: [] }],
    [{ command: "a", timeout: 60 }, { timeout_seconds: 60 }],
    [
      { url: " https://a.example ", timeout: "60" },
      { url: "https://a.example", timeout_seconds: 60 },
    ],
    [{ command: "a", timeout: 30_000 }, { timeout_seconds: 30 }],
    [{ command: "a", timeout: 7200 }, { timeout_seconds: 7200 }],
    [{ command: "a", timeout: 36_000 }, { timeout_seconds: 36_000 }],
    [{ command: "a", timeout: 1_800_000 }, { timeout_seconds: 1800 }],
    [{ command: "a", timeout: 2 ** 31 - 1 }, { timeout_seconds: 2_000_000 }],
    [
      { command: "a", args: [1], env: { N: 2 } },
      { args: ["1"], env: { N: "2" } },
    ],
    [{ command: "/opt/My App/run" }, { command: "/opt/My App/run", args: [] }],
    [{ command: "/bin/node server.js" }, { command: "/bin/node", args: ["server.js"] }],
    [{ command: 'node "my server.js" -v' }, { command: "node", args: ["my server.js", "-v"] }],
    [
      { type: "streamable-http", baseUrl: "https://a.example" },
      { type: "http", url: "https://a.example" },
    ],
    [
      { command: "a", excludeTools: ["rm"], safeToRepeat: true },
      { disabled_tools: ["rm"], safe_to_repeat: ["*"] },
    ],
  ])("%j", (entry, expected) => {
    expect(parse({ a: entry }).a).toMatchObject(expected);
    expect(parse(parse({ a: entry }))).toEqual(parse({ a: entry }));
  });

  test("an entry pasted into Perdure's own configuration works", async () => {
    const pasted = {
      type: "streamableHttp",
      baseUrl: "https://a.example",
      disabled: false,
      autoApprove: [],
      env: null,
    };
    const home = tempFolder({ "config.json": JSON.stringify({ mcp_servers: { a: pasted } }) });
    const { settings } = await loadSettings({ workspace: tempFolder(), env: { PERDURE_HOME: home } });
    expect(settings.mcp_servers).toEqual(parse({ a: { type: "http", url: "https://a.example" } }));
  });

  test.each([
    [
      "config.yaml",
      "mcp_servers:\n  a:\n    command: run\n    Args: [3.10, 007]\n    env: { ID: 1234567890123456789 }",
    ],
    ["config.json", '{"mcp_servers": {"a": {"command": ["run", 3.10, "007"], "env": {"ID": 1234567890123456789}}}}'],
  ])("arguments and variables in %s keep their digits", async (name, content) => {
    const home = tempFolder({ [name]: content });
    const expected = parse({ a: { command: "run", args: ["3.10", "007"], env: { ID: "1234567890123456789" } } });
    const { settings } = await loadSettings({ workspace: tempFolder(), env: { PERDURE_HOME: home } });
    expect([settings.mcp_servers, await readMcpConfig(join(home, name))]).toEqual([expected, expected]);
  });

  test("a misspelt key in Perdure's own configuration is named", () => {
    expect(() => parse({ a: { command: "a", safe_to_repaet: true } })).toThrow("safe_to_repaet");
  });
});

describe("an environment file", () => {
  const readEnv = (content: string) => readEnvFile(join(tempFolder({ "my env": content }), "my env"));

  test.each([
    ["\ufeff# mine\r\n\r\nexport  A = x y # note\r\n", "x y"],
    ["A= # none", ""],
    ["A='#fff'", "#fff"],
    [`A='{"k": "C:\\dir"}'`, '{"k": "C:\\dir"}'],
    ["A='\n{\n  x\n}\n' # note", "\n{\n  x\n}\n"],
    ["A: b=c", "b=c"],
    ['A="x # y" # note', "x # y"],
    [String.raw`A="a\nb"`, "a\nb"],
    [String.raw`A='a\n"'`, 'a\\n"'],
    ['A="one\nB=two"\n', "one\nB=two"],
  ])("%j", (content, A) => {
    expect(readEnv(content)).toEqual({ A });
  });

  test.each([
    "HIDE",
    "set B=HIDE",
    'B="HIDE',
    "B=“HIDE”",
    'B="HIDE" more',
    "B=#HIDE",
    "B=a#HIDE",
    String.raw`B="\"HIDE\""`,
  ])("%s is refused by line", (line) => {
    expect(() => readEnv(`A=1\n${line}\n`)).toThrow(/^(?!.*HIDE).*, line 2\. Write it as NAME=value/);
  });
});

describe("variables", () => {
  const env = { A: "1", EMPTY: "", API_KEY: "k", TRICKY: "${A} $&" };

  test.each([
    ["${A}/${env:A}", "1/1"],
    ["${B:-http://x:1} ${EMPTY:-d} ${A:-d}${B:-}", "http://x:1 d 1"],
    ["${input:api-key}${input:apiKey}", "kk"],
    ["${TRICKY}", "${A} $&"],
    ["$A ${} ${", "$A ${} ${"],
  ])("%s", (text, expected) => {
    expect(expandVariables(text, env)).toBe(expected);
  });

  test.each(["B", "constructor"])("the unset %s is named", (name) => {
    expect(() => expandVariables(`\${${name}}`, env)).toThrow(`${name} is not set`);
  });
});

describe("secrets", () => {
  const args = [
    "--api-key",
    "HIDE1",
    "--token=HIDE2",
    "postgres://me:HIDE3@db/x",
    "KEY=HIDE4",
    "HIDE5abcdefghij0123456789",
  ];
  const servers = parse({
    "my-api": { command: "run", args: ["./data", ...args], env: { X: "HIDE6", Y: "${Y:-HIDE7}", Z: "HIDE8@${HOST}" } },
    my_api: { command: "run --password HIDE9", env: { X: "HIDE10", REFERENCE: "${HOST}" } },
    query: { url: "https://a.example/mcp?k=HIDE11", headers: { A: "HIDE12", Authorization: "Bearer ${HOST}" } },
    path: {
      url: "https://a.example/HIDE13abcdefghij0123456789/mcp",
      token: "HIDE14",
      oauth: { clientSecret: "HIDE15" },
    },
  });
  const hoisted = hoistMcpSecrets(servers);

  test("none stays in the settings, while plain arguments and references do", () => {
    expect(JSON.stringify(hoisted.servers)).not.toContain("HIDE");
    expect(hoisted.servers["my-api"]?.args.slice(0, 2)).toEqual(["./data", "--api-key"]);
    expect(hoisted.servers.query?.headers.Authorization).toBe("Bearer ${HOST}");
  });

  test("the host gets back what was written", () => {
    const resolve = (all: typeof servers, env: object) =>
      Object.entries(all).map(([name, server]) =>
        resolveServer(name, server, { env: { HOST: "h", ...env }, workspace: "/" }),
      );
    expect(resolve(parse(hoisted.servers), hoisted.env)).toEqual(resolve(servers, {}));
    expect(() => resolve(hoisted.servers, {})).toThrow("Pass its configuration file again");
  });

  test("names do not depend on values, and hoisting twice changes nothing", () => {
    const rotated = JSON.parse(JSON.stringify(servers).replaceAll("HIDE", "SHUT"));
    expect(hoistMcpSecrets(rotated).servers).toEqual(hoisted.servers);
    expect(hoistMcpSecrets(hoisted.servers)).toEqual({ servers: hoisted.servers, env: {} });
  });
});

// These files are only parsed: the servers that they name are never started or contacted.
describeWithCorpora("the public samples", () => {
  const folder = join(CORPORA, "mcp-configs");

  test("all 20 give servers that survive being stored", async () => {
    const paths = (readdirSync(folder, { recursive: true }) as string[]).filter((path) => /\.jsonc?$/.test(path));
    expect(paths).toHaveLength(20);
    for (const path of paths) {
      const { servers } = hoistMcpSecrets(await readMcpConfig(join(folder, path)));
      expect(Object.keys(servers)).not.toHaveLength(0);
      expect(parse(JSON.parse(JSON.stringify(servers)))).toEqual(servers);
    }
  });

  test("their dialects keep their meaning", async () => {
    const sample = (path: string) => readMcpConfig(join(folder, path));
    expect(await sample("sparfenyuk-mcp-proxy/config_example.json")).toMatchObject({
      fetch: { enabled: true, type: "stdio", timeout_seconds: 60 },
      github: { enabled: false },
    });
    expect(await sample("steipete-mcporter/mcporter.json")).toMatchObject({
      playwright: { command: "npx", args: ["@playwright/mcp", "--browser", "chrome"] },
      notion: { url: "https://mcp.notion.com/mcp" },
    });
    const bare = await sample("anthropics-claude-plugins-official/stdio-server.json");
    expect(Object.keys(bare)).toEqual(["filesystem", "database", "custom-tools"]);
  });
});
