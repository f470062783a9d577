import { spawn } from "node:child_process";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "@jest/globals";
import { builtFile, unstoredPrefixOf } from "../../../core/host/paths.ts";
import { tempFolder, until } from "../../support/basics.ts";
import { plainHttpServer, stdioServer } from "../../support/mcp/servers.ts";
import { isRunning, openSession, source } from "../../support/mcp/source.ts";

const names = (offer: any) => offer.tools.map(({ path }: any) => path.join("."));

test("servers that fail are named, and the others work", async () => {
  const silent = stdioServer("silent");
  const unused = stdioServer();
  const { offer, call } = await openSession({
    silent: { ...silent.settings, start_timeout_seconds: 1 },
    broken: { ...stdioServer("broken").settings, env: { API_KEY: "hunter2-hunter2" } },
    absent: { command: "no-such-program" },
    lost: { ...unused.settings, cwd: "no-such-folder" },
    unset: { ...unused.settings, env: { KEY: "${NOT_SET_ANYWHERE}" } },
    off: { ...unused.settings, enabled: false },
    s: stdioServer().settings,
  });
  expect(await call("echo", { value: "fine" })).toBe("fine");
  expect(offer.missing).toEqual(
    Object.entries({
      silent: "no answer in 1 s",
      broken: "exited with code 3 after printing: Error: the key [secret] was revoked",
      absent: "no-such-program was not found",
      lost: "no-such-folder does not exist",
      unset: "NOT_SET_ANYWHERE is not set",
    }).map(([name, reason]) => ({ name: `mcp.${name}`, reason: expect.stringContaining(reason), broken: true })),
  );
  expect(unused.notes()).toEqual([]);
  await until(() => !silent.pids().some(isRunning));
});

test("searches with no session share a server, and other listings start it anew", async () => {
  const { settings, pids } = stdioServer();
  const { session } = await openSession({ s: settings }, { sessionId: `${unstoredPrefixOf("searchTools")}1` });
  const listAs = (command: string) => source.offer({ ...session, sessionId: `${unstoredPrefixOf(command)}2` });
  expect(names(await listAs("searchTools"))).toContain("mcp.s.echo");
  expect(pids()).toHaveLength(1);
  await listAs("tools");
  expect(pids()).toHaveLength(2);
});

test("servers start in parallel", async () => {
  let arrived = 0;
  const meet = () => {
    let counted = false;
    return plainHttpServer(async () => {
      if (!counted) arrived++;
      counted = true;
      await until(() => arrived === 2);
    });
  };
  const { offer } = await openSession({ a: (await meet()).settings, b: (await meet()).settings });
  expect(names(offer)).toEqual(expect.arrayContaining(["mcp.a.echo", "mcp.b.echo"]));
});

test("a server that was silent once does not hold up the next turn, and joins when it wakes", async () => {
  let awake = false;
  let latest: any;
  const { settings } = await plainHttpServer(async (request) => void ((latest = request), await until(() => awake)));
  const { session } = await openSession({ s: { ...settings, start_timeout_seconds: 2 } });
  expect((await source.offer(session)).missing).toHaveLength(1);
  // The turn has started while the second try is still open.
  await until(() => !latest.destroyed, "a try that is still open", 1000);
  awake = true;
  await until(async () => names(await source.offer(session)).includes("mcp.s.echo"));
});

test("an unchanged server is not asked again, and gives the same tools", async () => {
  const server = stdioServer();
  const { session, tool } = await openSession({ s: server.settings });
  expect((await source.offer(session)).tools).toContain(tool("echo"));
  expect(server.notes()).toEqual([expect.stringMatching(/^start/), "list"]);
});

test.each(["", "quiet"])("a changed list shows at the next turn (mode %j)", async (mode) => {
  const { session, call } = await openSession({ s: stdioServer(mode).settings });
  await call("grow");
  expect(names(await source.offer(session))).toContain("mcp.s.grown");
});

test("a server is not asked for its list in the middle of a call", async () => {
  const server = stdioServer("quiet");
  const { session, call } = await openSession({ s: server.settings });
  const busy = call("slow", { ticks: 2 });
  expect(names(await source.offer(session))).toContain("mcp.s.echo");
  await busy;
  expect(server.notes().slice(1)).toEqual(["list", "call slow"]);
});

test("a session that the server has forgotten is remade at the next turn", async () => {
  const server = await plainHttpServer();
  const { session } = await openSession({ s: server.settings });
  server.sessions.clear();
  expect(names(await source.offer(session))).toContain("mcp.s.echo");
});

test("a server gets the workspace, its own variables and no other secret", async () => {
  const workspace = tempFolder({ ".env": '\ufeff# Keys\r\nexport A="x y"\r\nB=2 # two\r\n' });
  const env = { PATH: "/bin", ANTHROPIC_API_KEY: "k", MINE: "m" };
  const settings = { ...stdioServer().settings, envFile: ".env", env: { C: "${MINE}:${workspaceFolder}" } };
  const seen = await (await openSession({ s: settings }, { workspace, env })).call("whoami");
  expect(seen).toMatchObject({ cwd: workspace, env: { PATH: "/bin", A: "x y", B: "2", C: `m:${workspace}` } });
  expect(Object.keys(seen.env)).not.toContain("ANTHROPIC_API_KEY");
});

test("only shared servers are shared, and only with the same workspace and credentials", async () => {
  const settings = { ...stdioServer().settings, env: { KEY: "${KEY}" } };
  const place = { workspace: tempFolder(), home: tempFolder(), env: { KEY: "a" } };
  const pidOf = async (shared: boolean, changes = {}) =>
    (await (await openSession({ s: { ...settings, shared } }, { ...place, ...changes })).call("whoami")).pid;
  const first = await pidOf(true);
  expect(await pidOf(true)).toBe(first);
  const others = [
    pidOf(true, { env: { KEY: "b" } }),
    pidOf(true, { workspace: tempFolder() }),
    pidOf(false),
    pidOf(false),
  ];
  expect(new Set([first, ...(await Promise.all(others))]).size).toBe(5);
});

test("new credentials replace a session's server", async () => {
  const server = stdioServer();
  const servers = { s: { ...server.settings, env: { KEY: "${KEY}" } } };
  const { sessionId, workspace, home } = (await openSession(servers, { env: { KEY: "old" } })).session;
  const { call } = await openSession(servers, { sessionId, workspace, home, env: { KEY: "new" } });
  expect((await call("whoami")).env.KEY).toBe("new");
  await until(() => !isRunning(server.pids()[0]!));
});

test("sessions that start together start one server between them", async () => {
  const server = stdioServer();
  const place = { workspace: tempFolder(), home: tempFolder() };
  const sessions = await Promise.all(Array.from({ length: 10 }, () => openSession({ s: server.settings }, place)));
  expect(server.pids()).toHaveLength(1);
  expect(await sessions[9]!.call("echo", { value: "own" })).toBe("own");
});

test("a new session ends a server that was only listed, and leaves one that was called", async () => {
  const server = stdioServer();
  const place = { workspace: tempFolder(), home: tempFolder() };
  await openSession({ s: server.settings }, place);
  await (await openSession({ s: server.settings }, place)).call("echo");
  await openSession({ s: server.settings }, place);
  expect(server.pids().map(isRunning)).toEqual([false, true, true]);
});

test("a server that can run only once passes from an idle session to the next", async () => {
  const servers = { s: stdioServer("single").settings };
  const place = { workspace: tempFolder(), home: tempFolder() };
  for (const value of ["first", "second"]) {
    expect(await (await openSession(servers, place)).call("echo", { value })).toBe(value);
  }
});

test("an idle server is stopped, though never mid-call, and comes back for the next call", async () => {
  const server = stdioServer();
  const { call } = await openSession({ s: { ...server.settings, idle_seconds: 0.1 } });
  expect(await call("slow", { ticks: 6 })).toBe("done");
  await until(() => !server.pids().some(isRunning));
  expect(await call("echo", { value: "again" })).toBe("again");
});

/** A process that stands for a worker, running the built source. */
function startHost(servers: object, flags: string[] = []) {
  const program = `
    import { createMcpSource } from ${JSON.stringify(builtFile("activities/tools/mcp/index.js"))};
    import { settingsSchema } from ${JSON.stringify(builtFile("core/settings/index.js"))};
    const settings = settingsSchema.parse({ mcp_servers: ${JSON.stringify(servers)} });
    const { tools } = await createMcpSource().offer({ sessionId: "s", settings, env: {}, workspace: "/", home: "/", log: { warn() {} } });
    console.log(tools.length > 0 ? "tools" : "none");`;
  return spawn(process.execPath, [...flags, "--input-type=module", "-e", program]);
}

test("a server and its children end when the worker is killed, even if they ignore every hint", async () => {
  const server = stdioServer("stubborn");
  const host = startHost({ s: server.settings });
  await until(() => server.notes().includes("list"));
  expect(server.pids().filter(isRunning)).toHaveLength(2);
  host.kill("SIGKILL");
  await until(() => !server.pids().some(isRunning));
});

test("the SDK is loaded only when there is a server", async () => {
  const hook =
    'export const resolve = (name, _, next) => next(name.includes("modelcontextprotocol") ? "barred" : name);';
  const flags = ["--loader", join(tempFolder({ "hook.mjs": hook }), "hook.mjs")];
  const server = stdioServer();
  const outputs = [{}, { s: server.settings }].map((servers) => text(startHost(servers, flags).stdout));
  expect(await Promise.all(outputs)).toEqual(["none\n", "none\n"]);
  expect(server.notes()).toEqual([]);
});
