import { once } from "node:events";
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { afterEach, describe, expect, test } from "@jest/globals";
import { placesOf } from "../../../activities/tools/processes/places.ts";
import { seatbeltArguments } from "../../../core/host/sandboxes/providers/seatbelt.ts";
import { identify } from "../../../core/host/processes/identity.ts";
import { osSandboxProgram, tryOsSandbox } from "../../../core/host/processes/os-sandbox.ts";
import { findProgram } from "../../../core/host/processes/programs.ts";
import { processTree } from "../../../core/host/processes/tree.ts";
import { finalizers, tempFolder, until } from "../../support/basics.ts";
import { processSession, stopAll } from "./support.ts";

afterEach(stopAll);

const available = "path" in (await tryOsSandbox(process.env));
const NODE = `"${process.execPath}"`;

function sandboxed(files: Record<string, string> = {}, sandbox: object = {}, rest: any = {}) {
  const { settings, ...options } = rest;
  return processSession({
    workspace: tempFolder(files),
    env: { ...process.env, HOME: tempFolder() },
    settings: { sandbox: { enabled: true, ...sandbox }, ...settings },
    ...options,
  });
}

test("where the sandbox is missing or broken, commands are refused and not run", async () => {
  const broken = tempFolder({
    bwrap: "#!/bin/sh\necho no namespaces >&2; exit 1",
    "sandbox-exec": "#!/bin/sh\nexit 1",
  });
  for (const name of ["bwrap", "sandbox-exec"]) chmodSync(join(broken, name), 0o755);
  for (const PATH of [tempFolder(), broken]) {
    await expect(osSandboxProgram({ PATH })).rejects.toMatchObject({ name: "UsageError" });
    const { shell, read } = await sandboxed({}, {}, { env: { PATH } });
    await expect(shell("echo ran > ledger")).rejects.toThrow(/OS sandbox is unavailable.*without --sandbox/);
    expect(read("ledger")).toBe("");
  }
  const { shell } = await processSession({ env: { PATH: broken } });
  expect(await shell("echo unconfined")).toMatchObject({ stdout: "unconfined\n" });
});

test("the Seatbelt profile hides a secret after it opens the workspace, and holds no path", async () => {
  const { session } = await sandboxed({ 'a")/.env': "secret" });
  const args = seatbeltArguments({ places: await placesOf(session), temp: "/tmp", network: false });
  const rule = (path: string) => {
    const parameter = args.find((arg) => arg.endsWith(`=${path}`))!.split("=")[0];
    return args[1]!.indexOf(`file-read-data file-write* (subpath (param "${parameter}"))`);
  };
  expect(rule(session.workspace)).toBeGreaterThan(0);
  expect(rule(join(session.workspace, 'a")/.env'))).toBeGreaterThan(rule(session.workspace));
  expect(args[1]).not.toContain(session.workspace);
  expect(args[1]).not.toContain("network");
});

test("the Seatbelt profile allows sysctls only by name, and none that tells of other processes", () => {
  const rules = seatbeltArguments({ places: [], temp: "/tmp", network: true })[1]!.split("\n");
  const filters = rules
    .filter((rule) => rule.includes("sysctl"))
    .map((rule) => /^\(allow sysctl-read \(sysctl-name(-prefix)? "(.+)"\)\)$/.exec(rule));
  expect(filters).not.toContain(null);
  const allows = (name: string) =>
    filters.some((match) => (match![1] ? name.startsWith(match![2]) : name === match![2]));
  const names = ["hw.ncpu", "kern.osrelease", "kern.procargs2", "kern.procargs", "kern.proc.all"];
  expect(names.filter(allows)).toEqual(["hw.ncpu", "kern.osrelease"]);
});

(available ? describe : describe.skip)("in the sandbox", () => {
  test("a user's command sees neither the workspaces beside its own nor the server's variables", async () => {
    // Not under /tmp, which is hidden anyway.
    const users = mkdtempSync("/var/tmp/perdure-users-");
    finalizers.push(async () => rmSync(users, { recursive: true }));
    cpSync(tempFolder({ "alice/notes": "own ", "bob/notes": "other " }), users, { recursive: true });
    const env = { PATH: process.env.PATH, HOME: tempFolder(), DATABASE_URL: "server ", REGION: "named" };
    const options = { workspace: realpathSync(join(users, "alice")), env };
    const { shell } = await sandboxed({}, { variables: ["REGION"] }, options);
    const peek = async (user?: string) =>
      (await shell("cat notes ../bob/notes; echo $DATABASE_URL$REGION", {}, { user })).stdout;
    expect(await peek()).toBe("own other server named\n");
    expect(await peek("alice")).toBe("own named\n");
  });

  test("the scratch folder is writable, and the workspace's file of MCP servers is not", async () => {
    const { shell, read, session } = await sandboxed({ ".mcp.json": "{}" });
    await shell('echo a > "$PERDURE_SCRATCH/a"; echo x > .mcp.json');
    expect([existsSync(join(session.scratch, "a")), read(".mcp.json")]).toEqual([true, "{}"]);
  });

  test("the workspace and the session's temporary folder are writable, and nothing else", async () => {
    const { shell, read, session, tool } = await sandboxed({ "sub/keep": "" });
    const outside = tempFolder();
    expect(await shell("echo a > file; echo b > $TMPDIR/b; pwd > /dev/stderr", { cwd: "sub" })).toMatchObject({
      exit_code: 0,
      stderr: `${session.workspace}/sub\n`,
    });
    expect(read("sub/file")).toBe("a\n");
    expect((await shell("cat $TMPDIR/b")).stdout).toBe("b\n");
    await shell(`echo x > ${outside}/file`);
    expect(existsSync(join(outside, "file"))).toBe(false);
    expect((await shell("[ -r /var/tmp ] && [ ! -w /var/tmp ]")).exit_code).toBe(0);
    expect(await tool("shell").inspect!({ command: "ls" }, session)).toMatchObject({ subjects: [{ sandboxed: true }] });
  });

  test("secrets, denied paths and Perdure's home are hidden", async () => {
    const secrets = [
      ".env",
      "a/b/.ENV.local",
      "server.key",
      "infra/prod.tfvars",
      "private/notes",
      "me/.ssh/config",
      "me/.npmrc",
      "data/home/store",
      "target",
    ];
    const shared = { ".env.example": "shared\n", "lib/site-packages/cacert.pem": "shared\n" };
    const workspace = tempFolder({ ...Object.fromEntries(secrets.map((name) => [name, "secret\n"])), ...shared });
    symlinkSync("target", join(workspace, "linked.env"));
    const { shell, read } = await sandboxed(
      {},
      {},
      {
        workspace,
        home: join(workspace, "data/home"),
        env: { ...process.env, HOME: join(workspace, "me"), GITHUB_TOKEN: "secret", PLAIN: "shared" },
        settings: { policy: { denied_paths: ["private"] } },
      },
    );
    const { stdout } = await shell(`cat ${[...secrets, ...Object.keys(shared)].join(" ")}; echo $GITHUB_TOKEN$PLAIN`);
    expect(stdout).toBe("shared\n".repeat(3));
    await shell(`for name in ${secrets.join(" ")}; do echo changed > $name; done`);
    for (const name of secrets) expect(read(name)).toBe("secret\n");
  });

  test("a workspace inside Perdure's home is usable, and the rest of the home is not", async () => {
    const home = tempFolder({ store: "secret", "work/file": "mine" });
    const { shell } = await sandboxed({}, {}, { home, workspace: join(home, "work") });
    expect((await shell("cat file ../store; touch new && echo ' ok'")).stdout).toBe("mine ok\n");
    await expect((await sandboxed({}, {}, { home, workspace: home })).shell("cat store")).rejects.toThrow("must hide");
  });

  test("what would run later outside the sandbox cannot be changed, and git still works", async () => {
    const plain = await processSession({ workspace: tempFolder({ "conf/tools.json": "[]" }) });
    const { workspace } = plain.session;
    await plain.shell("git init -q .", { check: true });
    const config = readFileSync(join(workspace, ".git/config"), "utf8");
    const { shell, read } = await sandboxed(
      {},
      {},
      { workspace, settings: { manifests: [join(workspace, "conf/tools.json")] } },
    );
    const guarded = [".git/hooks/pre-commit", ".git/config", ".perdure/config.json", "conf/tools.json"];
    await shell(`mkdir -p .perdure; for name in ${guarded.join(" ")}; do echo x >> $name; done; mv .git a; mv conf b`);
    expect(guarded.map(read)).toEqual(["", config, "", "[]"]);
    expect((await shell("git add conf && git -c user.name=a -c user.email=a@b commit -qm one")).exit_code).toBe(0);
  });

  test("a sandbox program in the workspace is passed over", async () => {
    const workspace = tempFolder({ "bin/bwrap": "#!/bin/sh\necho mock" });
    chmodSync(join(workspace, "bin/bwrap"), 0o755);
    const { shell } = await sandboxed({}, {}, { workspace, env: { PATH: `${workspace}/bin:${process.env.PATH}` } });
    expect((await shell("echo real")).stdout).toBe("real\n");
  });

  test("the network is off unless allowed", async () => {
    const server = createServer((_, response) => response.end("reached")).listen(0, "127.0.0.1");
    await once(server, "listening");
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const command = `${NODE} -e 'require("http").get("${url}", (r) => r.pipe(process.stdout))'`;
    try {
      expect(await (await sandboxed()).shell(command)).toMatchObject({ stdout: "", exit_code: 1 });
      expect((await (await sandboxed({}, { network: true })).shell(command)).stdout).toBe("reached");
    } finally {
      server.close();
    }
  });

  test("CPU time and file size are limited", async () => {
    const { shell, session } = await sandboxed({}, { cpu_seconds: 1, file_size_mb: 1 });
    expect((await shell("while :; do :; done")).exit_code).toBeGreaterThan(128);
    expect((await shell("head -c 3000000 /dev/zero > big")).exit_code).not.toBe(0);
    expect(statSync(join(session.workspace, "big")).size).toBe(1024 * 1024);
  });

  (process.platform === "linux" ? test : test.skip)("memory is limited", async () => {
    const { shell } = await sandboxed({}, { memory_mb: 1000 });
    const allocate = (megabytes: number) => shell(`${NODE} -e 'Buffer.alloc(${megabytes} * 2 ** 20)'`);
    expect((await allocate(20)).exit_code).toBe(0);
    expect((await allocate(1200)).stderr).toContain("allocation failed");
  });

  test("exported functions reach the command, and replace nothing that confines it", async () => {
    const env = {
      PATH: process.env.PATH,
      "BASH_FUNC_ulimit%%": "() { echo own; }",
      "BASH_FUNC_read%%": "() { echo >gate; }",
    };
    const { shell, read } = await sandboxed({}, { file_size_mb: 1 }, { env });
    expect((await shell("ulimit; builtin ulimit -f")).stdout).toBe("own\n1024\n");
    expect(read("gate")).toBe("");
  });

  test("a child outlives its command, and a stop ends it", async () => {
    const { shell, call, running } = await sandboxed();
    const { process_id, stdout } = await shell("(trap '' TERM; sleep 40) & echo ok");
    expect(stdout).toBe("ok\n");
    const tree = processTree((await running()).leader.pid);
    expect(tree.length).toBeGreaterThan(0);
    await call("process.stop", { process_id });
    await until(() => !tree.some(({ pid }) => identify(pid)), "the processes to end", 10_000);
  });
});

test("a folder on PATH does not pass for the program of its name", () => {
  const folder = tempFolder({ "a/bwrap/README": "", "b/bwrap": "" });
  chmodSync(join(folder, "b/bwrap"), 0o755);
  expect(findProgram("bwrap", { PATH: `${folder}/a:${folder}/b` })).toBe(join(folder, "b/bwrap"));
});
