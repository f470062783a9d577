import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, jest, test } from "@jest/globals";
import Sqlite from "better-sqlite3";
import { checkStore } from "../../client/stack/doctor/databases.ts";
import { loadSettings } from "../../client/config/index.ts";
import { checkShellSandbox, diagnose } from "../../client/stack/doctor/index.ts";
import { checkNamedServer } from "../../client/stack/doctor/temporal.ts";
import { stackEnvironment } from "../../client/stack/environment.ts";
import { logFile } from "../../client/stack/keeper/log-file.ts";
import { restartDelay } from "../../client/stack/keeper/service.ts";
import { ensureTemporalCli } from "../../client/stack/temporal-cli.ts";
import { choosePort } from "../../client/stack/ports.ts";
import { tryOsSandbox } from "../../core/host/processes/os-sandbox.ts";
import { openStore } from "../../core/host/store/index.ts";
import { stopServer, tempFolder } from "../support/basics.ts";
import { startProxy, viaProxy } from "../support/proxy.ts";

function programs(scripts: Record<string, string>) {
  const files = Object.entries(scripts).map(([name, body]) => [name, `#!/bin/sh\nPATH=/bin:/usr/bin\n${body}\n`]);
  const folder = tempFolder(Object.fromEntries(files));
  for (const [name] of files) chmodSync(join(folder, name), 0o755);
  return folder;
}

test("the stack's processes get their own settings, and no keys", () => {
  const kept = { PATH: "/bin", PERDURE_HOME: "/data", TEMPORAL_API_KEY: "t", OTEL_SERVICE_NAME: "o" };
  const keys = { ANTHROPIC_API_KEY: "a", OPENAI_API_KEY: "b", GITHUB_TOKEN: "c", AWS_SECRET_ACCESS_KEY: "d" };
  expect(stackEnvironment({ ...kept, ...keys })).toEqual(kept);
});

test("a relative path to a certificate still names the same file in the stack", () => {
  const { TEMPORAL_TLS_CLIENT_CERT_PATH } = stackEnvironment({ TEMPORAL_TLS_CLIENT_CERT_PATH: "tls/me.pem" });
  expect(TEMPORAL_TLS_CLIENT_CERT_PATH).toBe(join(process.cwd(), "tls/me.pem"));
});

test("only a crash loop waits before a restart, and never for long", () => {
  expect([0, 1, 2, 3, 4, 1000].map(restartDelay)).toEqual([0, 0, 0, 250, 500, 8000]);
});

test("a log keeps its newest whole lines, in two private files of bounded size", () => {
  const folder = tempFolder();
  const log = logFile(join(folder, "a.log"), 20);
  for (let line = 10; line < 99; line++) log.write(`line ${line}\n`);
  const texts = readdirSync(folder).map((file) => readFileSync(join(folder, file), "utf8"));
  expect(texts).toEqual(["line 98\n", "line 96\nline 97\n"]);
  expect(statSync(join(folder, "a.log")).mode & 0o777).toBe(0o600);
});

describe("finding Temporal's CLI", () => {
  const archive = execFileSync("tar", ["-czf", "-", "temporal"], { cwd: programs({ temporal: "echo downloaded" }) });
  const downloads = createServer((request, response) => {
    if (request.url === "/archive") response.end(archive);
    else if (request.url!.startsWith("/cli/default?platform="))
      response.end(JSON.stringify({ archiveUrl: `${origin()}/archive`, fileToExtract: "temporal" }));
    else response.writeHead(404).end();
  });
  const origin = () => `http://127.0.0.1:${(downloads.address() as any).port}`;
  const versionFor = async (env, from = origin()) => String(execFileSync(await ensureTemporalCli(env, from))).trim();
  const CONDA = 'mkdir -p "$5/bin" && printf "#!/bin/sh\\necho conda\\n" > "$5/bin/temporal"';

  beforeAll(async () => {
    jest.spyOn(process.stderr, "write").mockReturnValue(true);
    await once(downloads.listen(0, "127.0.0.1"), "listening");
  });
  afterAll(() => {
    jest.restoreAllMocks();
    return stopServer(downloads);
  });

  test("PATH comes before the cache, the cache before conda, and conda before the download", async () => {
    const HOME = tempFolder();
    expect(await versionFor({ HOME, PATH: programs({ micromamba: "exit 1", conda: CONDA }) })).toBe("conda");
    expect(await versionFor({ HOME, PATH: programs({ conda: "exit 1" }) })).toBe("conda");
    expect(await versionFor({ HOME, PATH: programs({ temporal: "echo own" }) })).toBe("own");
  });

  test("commands that download at once leave one whole copy", async () => {
    const env = { XDG_CACHE_HOME: tempFolder() };
    expect(await Promise.all([versionFor(env), versionFor(env)])).toEqual(["downloaded", "downloaded"]);
    expect(readdirSync(join(env.XDG_CACHE_HOME, "perdure"))).toEqual(["temporal"]);
  });

  test("the download goes through a proxy", async () => {
    const proxy = await startProxy();
    expect(await versionFor({ XDG_CACHE_HOME: tempFolder(), ...proxy.env }, viaProxy(origin()))).toBe("downloaded");
    expect(proxy.targets).toHaveLength(1);
  });

  test("when every way fails, the error gives each cause and says how to install it", async () => {
    const env = { HOME: tempFolder(), PATH: programs({ mamba: "exit 1" }) };
    await expect(versionFor(env, `${origin()}/gone`)).rejects.toMatchObject({
      name: "UnavailableError",
      message: expect.stringMatching(/mamba[^]*404[^]*brew install temporal/),
    });
  });
});

test("doctor fails a store that is damaged, newer or out of reach", async () => {
  const env = { PERDURE_HOME: tempFolder() };
  const path = join(env.PERDURE_HOME, "store.db");
  await (await openStore(env)).database.close();
  expect(await checkStore(env)).toEqual({ status: "ok", detail: path });

  const intact = readFileSync(path);
  const damaged = { status: "error", fix: expect.stringContaining("backup") };
  for (const from of [0, 4 * 4096]) {
    writeFileSync(path, Buffer.from(intact).fill("garbage", from));
    expect(await checkStore(env)).toMatchObject(damaged);
  }
  writeFileSync(path, intact);
  new Sqlite(path).exec("PRAGMA user_version = 1000").close();
  expect(await checkStore(env)).toMatchObject({ status: "error", fix: "Upgrade Perdure." });

  const PERDURE_STORE = `postgres://me:hunter2@127.0.0.1:${await choosePort(undefined)}/db`;
  const unreachable = await checkStore({ ...env, PERDURE_STORE });
  expect(unreachable).toMatchObject({ status: "error", detail: expect.stringContaining("ECONNREFUSED") });
  expect(unreachable.detail).not.toContain("hunter2");
});

test.each([
  ["right", { status: "ok" }],
  ["wrong", { status: "error", fix: expect.stringContaining("TEMPORAL_API_KEY: it may be wrong") }],
])("doctor tries a %s key on the server", async (TEMPORAL_API_KEY, expected) => {
  const server = createHttp2Server(({ headers }, response) => {
    response.writeHead(200, { "content-type": "application/grpc" });
    response.addTrailers({ "grpc-status": headers.authorization === "Bearer right" ? "0" : "16" });
    // One empty message.
    response.end(Buffer.alloc(5));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const TEMPORAL_ADDRESS = `127.0.0.1:${(server.address() as any).port}`;
  const finding = await checkNamedServer({ TEMPORAL_ADDRESS, TEMPORAL_API_KEY, TEMPORAL_TLS: "false" });
  server.close();
  expect(finding).toMatchObject(expected);
});

(process.platform === "linux" ? test : test.skip).each([
  "setting up uid map: Permission denied",
  "loopback: Failed RTM_NEWADDR: Operation not permitted",
])("AppArmor is named when bwrap says %j", async (complaint) => {
  const PATH = programs({ bwrap: `echo "bwrap: ${complaint}" >&2; exit 1` });
  expect(await tryOsSandbox({ PATH })).toMatchObject({ remedy: expect.stringContaining("AppArmor") });
});

test("doctor explains each missing piece, and changes nothing", async () => {
  const HOME = tempFolder({ file: "" });
  const checks = await diagnose({ HOME, PATH: HOME, PERDURE_HOME: join(HOME, "file/home") });
  const byName = Object.fromEntries(checks.map((check) => [check.name, check]));
  const needs = (status, fix) => ({ status, fix: expect.stringContaining(fix) });
  expect(byName).toMatchObject({
    "Script sandbox": { status: "ok", detail: expect.stringContaining("isolated-vm") },
    SQLite: { status: "ok" },
    "Temporal SDK": { status: "ok" },
    "Python scripts": { status: "ok" },
    Images: { status: "ok" },
    Home: needs("error", "PERDURE_HOME"),
    Temporal: needs("warning", "brew install temporal"),
    Model: needs("warning", "ANTHROPIC_API_KEY"),
    git: needs("warning", "Install git"),
    "Shell sandbox": needs("warning", "bubblewrap"),
  });
  expect(readdirSync(HOME)).toEqual(["file"]);
});

test.each([
  [{ PERDURE_SANDBOX_IMAGE: "python" }, "needs podman or docker"],
  [{ PERDURE_SANDBOX_PROVIDER: "daytona" }, "needs DAYTONA_API_KEY"],
])("doctor checks the sandbox that %j names", async (named, lack) => {
  const HOME = tempFolder();
  const env = { HOME, PATH: HOME, PERDURE_HOME: HOME, ...named };
  const finding = await checkShellSandbox(
    env,
    async () => (await loadSettings({ workspace: HOME, env })).settings.sandbox,
  );
  expect(finding).toMatchObject({ status: "error", detail: expect.stringContaining(lack) });
});
