import { chmodSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test } from "@jest/globals";
import { fileTools } from "../../../activities/tools/files/index.ts";
import { onHostedWorkspace } from "../../../activities/tools/hosted/index.ts";
import { tryOsSandbox } from "../../../core/host/processes/os-sandbox.ts";
import { checkSandbox } from "../../../core/host/sandboxes/index.ts";
import { settingsSchema } from "../../../core/settings/index.ts";
import { skipped, tempFolder, until } from "../../support/basics.ts";
import { serveDaytona } from "../../support/daytona.ts";
import { callContext } from "../../support/tool-context.ts";
import { gate, processSession } from "../../unit/processes/support.ts";
import { type Rig, sandboxSession, testContract } from "./contract.ts";

const daytona = await serveDaytona();
afterEach(() => void (daytona.losesAnswer = () => false));

const rig: Rig = {
  provider: "daytona",
  settings: {},
  env: () => daytona.env,
  installs: "/opt",
  list: async (owner) => daytona.names(owner),
};

const local = (name: string) => fileTools.find(({ path }) => path[0] === name)!;
const hosted = (name: string) => onHostedWorkspace(local(name));

test("a missing key, and limits with no image, are refused before a turn starts", async () => {
  const check = (sandbox: object, env = {}) =>
    checkSandbox(settingsSchema.parse({ sandbox: { provider: "daytona", ...sandbox } }).sandbox, env);
  await expect(check({})).rejects.toThrow("needs DAYTONA_API_KEY");
  await expect(check({ cpus: 2 }, daytona.env)).rejects.toThrow("Set sandbox.image too");
});

const FILES = String.raw`mkdir -p src/deep node_modules/x build logs private
  printf 'one\ntwo\nthree\n' > src/a.txt; printf 'caf\351 two\r\n' > src/latin.txt; echo two > "src/deep/it's é.md"
  echo two | tee node_modules/x/i.js build/kept.js logs/run.log private/notes .env > /dev/null; : > empty
  printf 'node_modules\n*.log\n' > .gitignore; ln -s src/deep link; ln -s src/a.txt alias; ln -s nowhere dangling
  seq 300000 > big; touch -d @1700000000 src/a.txt`;

const CALLS: [string, object][] = [
  ["read_file", { path: "src/a.txt", start_line: 2 }],
  ["read_file", { path: "link/it's é.md" }],
  ["read_file", { path: "WORKSPACE/src/latin.txt" }],
  ["read_file", { path: "empty" }],
  ["read_file", { path: "WORKSPACE/src/A.txt" }],
  ["read_file", { path: "src" }],
  ["stat", { path: "alias" }],
  ["glob", { pattern: "**/*" }],
  ["glob", { pattern: "WORKSPACE/**/*.js", gitignore: false }],
  ["grep", { pattern: "two" }],
  ["grep", { pattern: "two", path: "logs" }],
  ["grep", { pattern: "t", path: "alias", context: 1 }],
  ["write_file", { path: "new/dir/run.sh", content: "echo é", mode: 0o755 }],
  ["write_file", { path: "src/a.txt", content: "no", overwrite: false }],
  ["write_file", { path: "src/latin.txt", content: "é\n", append: true }],
  ["write_file", { path: "big", content: "end\n", append: true }],
  ["write_file", { path: "$PERDURE_SCRATCH/note", content: "" }],
  ["edit_file", { path: "alias", old_string: "two", new_string: "2" }],
  ["edit_file", { path: "alias", old_string: "two", new_string: "2" }],
  ["mkdir", { path: "made/below" }],
  ["chmod", { path: "empty", mode: 0o600 }],
  ["move", { from: "link", to: "made/link" }],
  ["move", { from: "build", to: "src" }],
  ["remove", { path: "src" }],
  ["remove", { path: "private", recursive: true }],
  ["remove", { path: "node_modules", recursive: true }],
  ["list_directory", { path: "src" }],
];

function withStandIn() {
  testContract(rig);

  test("each file tool gives what it gives on this machine, and leaves the same files", async () => {
    const settings = { policy: { denied_paths: ["private/notes"] } };
    const [here, there] = [await processSession({ settings }), await sandboxSession(rig, {}, { settings })];
    async function outcomes({ shell, session }: typeof here, toolOf: typeof local) {
      await shell(FILES, { check: true });
      const results: unknown[] = [];
      for (const [name, written] of CALLS) {
        const [tool, args] = [
          toolOf(name),
          JSON.parse(JSON.stringify(written).replace("WORKSPACE", session.workspace)),
        ];
        const inspection = await tool.inspect!(args, session);
        const shown = [await tool.preview?.(args, session), tool.contentBefore?.(args, session)];
        const value = await (async () => tool.run(args, callContext(session)))().catch((error) => error.message);
        results.push([name, inspection, shown, value]);
      }
      const tree = "find . $PERDURE_SCRATCH -mindepth 1 -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort";
      const text = JSON.stringify([results, (await shell(tree)).stdout.split("\n")]);
      return JSON.parse(text.replaceAll(session.workspace, "WORKSPACE").replaceAll(session.home, "HOME"));
    }
    expect(await outcomes(there, hosted)).toEqual(await outcomes(here, local));
    expect(readdirSync(there.session.workspace)).toEqual([]);
    expect(readdirSync(join(there.record().folder, "copies"))).toEqual([]);
  });

  test("a link in the sandbox leads to the sandbox's files, and to none of this machine's", async () => {
    const outside = tempFolder({ file: "this machine's" });
    const s = await sandboxSession(rig);
    await s.shell(`ln -s ${outside} absolute; ln -s ${"../".repeat(30)}${outside} relative`, { check: true });
    for (const path of ["absolute/file", "relative/file", `${"../".repeat(30)}${outside}/file`]) {
      const subjects = [{ path: join(outside, "file") }];
      expect(await hosted("read_file").inspect!({ path }, s.session)).toMatchObject({ subjects });
      await expect(hosted("read_file").run({ path }, callContext(s.session))).rejects.toMatchObject({ code: "ENOENT" });
    }
  });

  test("with answers lost, a change and a command each happen once, and edits at one time all land", async () => {
    const s = await sandboxSession(rig);
    const call = callContext(s.session);
    const append = { path: "ledger", content: "a\n", append: true };
    daytona.losesAnswer = (script) => script.includes("/changes/");
    await expect(hosted("write_file").run(append, call)).rejects.toMatchObject({ beforeEffect: false });
    let losses = 6;
    daytona.losesAnswer = (script) => script.includes("/commands/") && losses-- % 4 > 0;
    expect(await hosted("write_file").run(append, { ...call, recovering: true })).toEqual({ bytes: 2 });
    expect(await hosted("write_file").interrupt!(append, call)).toEqual({ value: { bytes: 2 } });
    expect(await s.output("echo b >> ledger; cat ledger")).toBe("a\nb");

    const edit = (text: string) => ({ path: "ledger", old_string: text, new_string: text.toUpperCase() });
    await Promise.all(["a", "b"].map((text) => hosted("edit_file").run(edit(text), callContext(s.session))));
    const cancelled = callContext(s.session);
    expect(await hosted("write_file").interrupt!(append, cancelled)).toBeUndefined();
    await expect(hosted("write_file").run(append, cancelled)).rejects.toThrow("cancelled before");
    expect(await s.output("cat ledger")).toBe("A\nB");
  });

  test("a new sandbox gets its limits, and the files that sandbox.copy names, less secrets", async () => {
    const files = {
      "src/run": "echo ran",
      "src/.env": "",
      "src/.npmrc": "",
      "uploads/0123456789ab/a.csv": "",
      other: "",
    };
    const workspace = tempFolder(files);
    chmodSync(join(workspace, "src/run"), 0o755);
    const limits = { image: "python:3.12", cpus: 2, memory_mb: 1500, disk_mb: 5120 };
    const mistyped = await sandboxSession(rig, { ...limits, copy: ["scr"] }, { workspace });
    await expect(mistyped.shell("true")).rejects.toThrow('"scr" in sandbox.copy matches no file');
    const s = await sandboxSession(rig, { ...limits, copy: ["src"] }, { workspace, home: mistyped.session.home });
    expect(await s.output("src/run; find . -type f | sort")).toBe("ran\n./src/run\n./uploads/0123456789ab/a.csv");
    expect(daytona.find(s.record().id)!.dto).toMatchObject({
      buildInfo: { dockerfileContent: "FROM python:3.12\n" },
      cpu: 2,
      memory: 2,
      disk: 5,
      target: "eu",
      public: false,
      autoStopInterval: 15,
    });
  });

  test("a wrong key, a bad image, a stop under a command and a removal are each told", async () => {
    const wrongKey = await sandboxSession(rig, {}, { env: { ...daytona.env, DAYTONA_API_KEY: "wrong" } });
    await expect(wrongKey.shell("true")).rejects.toThrow("Check DAYTONA_API_KEY");
    const badImage = await sandboxSession(rig, { image: "nosuch" });
    await expect(badImage.shell("true")).rejects.toThrow(/pull access denied.*Check sandbox.image/);
    expect(daytona.find(badImage.record().id)).toBeUndefined();

    const s = await sandboxSession(rig);
    const waiting = s.shell(`touch begun; ${gate()}`).catch((error) => error);
    await s.shell(gate("begun"));
    daytona.find(s.record().id)!.stop();
    expect((await waiting).name).toBe("OutcomeUnknown");
    expect(await s.output("ls")).toBe("begun");
    daytona.remove(daytona.find(s.record().id)!);
    await until(async () => (await s.look()).state === "missing");
    await expect(s.shell("touch ran")).rejects.toThrow("was removed from outside Perdure");
    expect(await s.output("ls")).toBe("");
  });
}

if (process.platform === "linux" && "path" in (await tryOsSandbox(process.env)))
  describe("with a stand-in", withStandIn);
else skipped("The provider daytona", "its stand-in needs bubblewrap");
