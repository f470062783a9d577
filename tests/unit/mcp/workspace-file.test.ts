import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { loadSettings } from "../../../client/config/index.ts";
import { Installation } from "../../../client/installation/index.ts";
import { doubtLaterServersFile } from "../../../core/host/files/trusted-folders.ts";
import { pathDenial } from "../../../core/policy/index.ts";
import { findCommand } from "../../../core/slash.ts";
import { policyContextOf } from "../../../activities/engine/policy-context.ts";
import { tempFolder } from "../../support/basics.ts";
import { officialServer } from "../../support/mcp/servers.ts";
import { openSession } from "../../support/mcp/source.ts";
import { sessionContext } from "../../support/tool-context.ts";

const ONE = '{ "mcpServers": { "a": { "command": "x" } } }';

function project(files = {}, homeFiles = {}) {
  const [workspace, env] = [tempFolder(files), { PERDURE_HOME: tempFolder(homeFiles) }];
  const installation = new Installation(env);
  const servers = async () => Object.keys((await loadSettings({ workspace, env })).settings.mcp_servers);
  return { workspace, env, installation, servers, file: join(workspace, ".mcp.json") };
}

test("a workspace's servers are named until it is trusted, and count from then on", async () => {
  const { workspace, env, installation, servers, file } = project({ ".mcp.json": ONE });
  expect((await loadSettings({ workspace, env })).untrusted).toEqual({ file, ignored: ["mcp_servers.a"] });
  expect(await servers()).toEqual([]);
  expect(await installation.mcpServers({ workspace })).toMatchObject([{ name: "a", state: "untrusted" }]);
  installation.trust(workspace);
  expect(await servers()).toEqual(["a"]);
  expect(pathDenial(file, "write", policyContextOf(sessionContext({ workspace })))).toContain("only the user");
});

test("a file that appears after a sandbox has run needs trust anew, and a broken one only warns", async () => {
  const { workspace, env, installation, servers, file } = project();
  installation.trust(workspace);
  doubtLaterServersFile(env.PERDURE_HOME, workspace);
  writeFileSync(file, ONE);
  expect(await servers()).toEqual([]);
  installation.trust(workspace);
  expect(await servers()).toEqual(["a"]);
  writeFileSync(file, "{ nope");
  expect((await loadSettings({ workspace, env })).warnings).toEqual([expect.stringContaining("line 1")]);
});

const COMMENTED =
  '// Ours\n{\n\t"mcpServers": {\n\t\t# first\n\t\t"a": { "command": "x", "args": [3.10] } // keep\n\t},\n\t"other": 1\n}\n';

test.each([
  ["comments", Buffer.from(COMMENTED)],
  ["UTF-16 and CRLF", Buffer.from(`\ufeff${COMMENTED.replaceAll("\n", "\r\n")}`, "utf16le")],
  ["a list", Buffer.from('{\n  "servers": [\n    { "name": "a", "command": "x" }\n  ]\n}')],
  ["a bare map", Buffer.from('{\n  "a": { "command": "x" }\n}')],
])("adding a server to a file with %s and removing it leaves the same bytes", async (_, bytes) => {
  const { workspace, installation, servers, file } = project({ ".mcp.json": bytes });
  installation.trust(workspace);
  await installation.addMcpServer("b", { url: "https://b.example/mcp" }, { workspace });
  expect(await servers()).toEqual(["a", "b"]);
  await expect(installation.addMcpServer("b", { command: "y" }, { workspace })).rejects.toThrow("already has");
  await installation.removeMcpServer("b", { workspace });
  expect(readFileSync(file)).toEqual(bytes);
  await installation.removeMcpServer("a", { workspace });
  expect(await servers()).toEqual([]);
});

test.each(["", "# Only a note\n", "# Mine\nmax_cost: 2.50 # dollars\nmcp_servers:\n", "mcp_servers: {}\nmodel: ~\n"])(
  "the user's own file %j takes a server, whose secrets no listing shows",
  async (text) => {
    const { workspace, env, installation, servers } = project({}, text && { "config.yaml": text });
    const server = { command: "x", args: ["--token", "hunter2", "true", "007"] };
    const added = await installation.addMcpServer("b", server, { workspace, scope: "user" });
    expect(added).toMatchObject({ server: { target: "x --token [secret] true 007", state: "on" }, warnings: [] });
    await installation.removeMcpServer("b", { workspace });
    expect(await servers()).toEqual([]);
    const left = readFileSync(join(env.PERDURE_HOME, "config.yaml"), "utf8");
    for (const line of text.split("\n")) expect(left).toContain(line);
  },
);

test("a server's prompts are commands, with arguments in order or by name", async () => {
  const { offer } = await openSession({ s: officialServer("everything") });
  const command = findCommand(await offer.commands!(), "s:args-prompt")!;
  expect(command.hint).toBe("city [state]");
  for (const argument of ['"San Jose" New Mexico', 'state="New Mexico" San Jose'])
    expect(await command.run(argument)).toMatchObject({ prompt: expect.stringContaining("San Jose, New Mexico") });
  await expect(command.run("")).rejects.toThrow("Use it like this: /s:args-prompt city [state]");
});
