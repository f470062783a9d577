import { cpSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "@jest/globals";
import { z } from "zod";
import { runHostCommand } from "../../activities/commands/index.ts";
import { callTool } from "../../activities/engine/calls/call-tool.ts";
import { holdTurn } from "../../activities/engine/control/hold.ts";
import { openSession } from "../../activities/engine/control/open.ts";
import { Toolboxes } from "../../activities/engine/toolbox/toolboxes.ts";
import { builtIn } from "../../activities/engine/tool.ts";
import { newOrigin } from "../../client/sessions/lookup.ts";
import { sessionFolder } from "../../core/host/paths.ts";
import { openStore } from "../../core/host/store/index.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { missingFiles } from "../../core/host/takeover/local-files.ts";
import { currentEpoch } from "../../core/host/takeover/restores.ts";
import { scriptOf } from "../../core/phases.ts";
import { firstCheckpoint } from "../../core/session.ts";
import { fileBlock, savedFileBlock } from "../../core/transcript.ts";
import { Presence } from "../../worker/presence.ts";
import { queuesOfProgram } from "../../worker/queues.ts";
import { tempFolder } from "../support/basics.ts";
import { createDriver } from "../support/driver.ts";
import { NEVER } from "../support/host.ts";

const sent: { tool: string; n: number; callId: string; recovering: boolean }[] = [];
const sender = (name: string, recovery: "unknown" | "reconcile") =>
  builtIn({
    name,
    description: "",
    input: z.object({ n: z.number() }),
    effects: ["network"],
    recovery,
    run: ({ n }, { callId, recovering }) => (sent.push({ tool: name, n, callId, recovering }), n),
  });

let driver: Awaited<ReturnType<typeof createDriver>>;
beforeAll(async () => void (driver = await createDriver([sender("pay", "unknown"), sender("sync", "reconcile")])));
const load = async (id: string) => (await driver.store.sessions.get(id))!;
const openCalls = async (id: string) => scriptOf((await load(id)).checkpoint.turn)!.open;
/** Stops driving after the first slice, with its calls released. */
const afterRelease = (slices = 0) => ({ until: () => slices++ > 0 });

/** A worker on the same store with another home, and without the tool `pay`. */
function otherWorker(toolsElsewhere: string[] = []) {
  const env = { PERDURE_HOME: tempFolder() };
  const sources = [{ offer: () => ({ tools: driver.tools.filter(({ path }) => path[0] !== "pay") }) }];
  const parts = { ...driver.services, env, sources, toolsElsewhere: async () => toolsElsewhere };
  return { ...parts, toolboxes: new Toolboxes(parts) };
}

describe("local files", () => {
  const ATTACHED = "uploads/0123456789ab/a.csv";
  const missingIn = async (home: string, id: string) =>
    missingFiles({ store: driver.store, home, session: await load(id) });
  const ownHome = () => driver.services.env.PERDURE_HOME!;

  test("commands tie a session to its home, or to a copy of its folder", async () => {
    const { sessionId, run } = await driver.session();
    const home = tempFolder();
    await run("await pay({ n: 1 })");
    expect(await missingIn(home, sessionId)).toBeUndefined();
    await run('await shell({ command: "true" })');
    expect(await missingIn(ownHome(), sessionId)).toBeUndefined();
    expect(await missingIn(home, sessionId)).toContain("the session's local files");
    cpSync(sessionFolder(ownHome(), sessionId), sessionFolder(home, sessionId), { recursive: true });
    expect(await missingIn(home, sessionId)).toBeUndefined();
  });

  test("the very same workspace will do in another home, but not another folder of its name", async () => {
    const { sessionId, workspace, run } = await driver.session({ "a.txt": "a" });
    await run('await read_file({ path: "a.txt" })');
    expect(await missingIn(tempFolder(), sessionId)).toBeUndefined();
    rmSync(workspace, { recursive: true });
    expect(await missingIn(ownHome(), sessionId)).toContain("which is missing");
    mkdirSync(workspace);
    expect(await missingIn(ownHome(), sessionId)).toContain("which is empty");
    writeFileSync(join(workspace, "a.txt"), "a");
    expect(await missingIn(ownHome(), sessionId)).toBeUndefined();
    expect(await missingIn(tempFolder(), sessionId)).toContain("the session's local files");
  });

  test("a worker without the workspace neither reads it as empty nor makes it", async () => {
    const parent = tempFolder();
    for (const call of ['glob({ pattern: "*" })', 'write_file({ path: "a", content: "" })']) {
      const { run } = await driver.session({}, {}, join(parent, "absent"));
      await expect(run(`await ${call}.catch(() => {})`)).rejects.toMatchObject({ name: "NeedsAnotherWorker" });
    }
    expect(readdirSync(parent)).toEqual([]);
  });

  test("an upload ties a session to its disk before it writes, so that another at once does not land elsewhere", async () => {
    const { sessionId, workspace } = await driver.session();
    const { records, disks } = driver.store;
    const args = { path: "a.txt", upload: "u", offset: 0, data: btoa("a"), isLast: true };
    const request = await records.post({ command: "writePiece", args, sessionId });
    // Another machine's upload comes first, after this worker has found the session untied.
    const { toolboxes } = driver.services;
    const contextOf = async (session) => {
      await disks.replace(sessionId, undefined, { mark: "theirs", hostname: "elsewhere", workspace: "1.1" });
      return toolboxes.contextOf(session);
    };
    const overtaken = runHostCommand({ ...driver.services, toolboxes: { contextOf } as any }, request, NEVER, true);
    await expect(overtaken).rejects.toMatchObject({ name: "NeedsAnotherWorker" });
    expect(readdirSync(workspace)).toEqual([]);

    await disks.replace(sessionId, await disks.get(sessionId), undefined);
    await runHostCommand(driver.services, request, NEVER, true);
    expect(readdirSync(workspace)).toEqual(["a.txt"]);
    expect(await disks.get(sessionId)).toMatchObject({ hostname: hostname(), workspace: expect.any(String) });
  });

  test.each([fileBlock(ATTACHED, "a"), savedFileBlock(ATTACHED, 1)])(
    "a file that came with the first prompt ties a session to the disk that has it: %#",
    async (block) => {
      const { sessionId, workspace } = await driver.session({ "other.txt": "" });
      const content = recordOf([block, { type: "text", text: "Sum it up" }]);
      await driver.store.inputs.add(sessionId, "0", { kind: "prompt", content: content.hash }, [content]);
      await openSession(driver.services, { sessionId });
      expect(await missingIn(tempFolder(), sessionId)).toContain(`the attached file ${join(workspace, ATTACHED)}`);
      cpSync(tempFolder({ [ATTACHED]: "a" }), workspace, { recursive: true });
      expect(await missingIn(ownHome(), sessionId)).toBeUndefined();
      expect(await driver.store.disks.get(sessionId)).toMatchObject({ hostname: hostname() });
      rmSync(join(workspace, ATTACHED));
      expect(await missingIn(ownHome(), sessionId)).toBeUndefined();
    },
  );

  test("for a session of format 1, its log tells whether it used any", async () => {
    const [plain, command] = [await driver.session(), await driver.session()];
    await plain.run('await pay({ n: 1 }); await read_file({ path: "none" }).catch(() => {})');
    await command.run('await shell({ command: "true" })');
    const { disks } = driver.store;
    for (const { sessionId } of [plain, command]) await disks.replace(sessionId, await disks.get(sessionId), {});
    expect(await missingIn(tempFolder(), plain.sessionId)).toBeUndefined();
    expect(await missingIn(tempFolder(), command.sessionId)).toContain("another PERDURE_HOME");
    expect(await missingIn(ownHome(), command.sessionId)).toBeUndefined();
  });
});

describe("a tool that another worker has", () => {
  const waits = { name: "NeedsAnotherWorker", message: expect.stringContaining("the tool pay") };

  test.each([
    ["typescript", "await (globalThis as any)['pay']({ n: 1 })"],
    ["typescript", "await Promise.all([{ n: 1 }].map(pay))"],
    ["python", "await pay(n=1)"],
  ])("is waited for by the check of %s: %s", async (language, source) => {
    const { run, drive } = await driver.session();
    await expect(run(source, { language, services: otherWorker(["pay"]) })).rejects.toMatchObject(waits);
    expect((await drive()).state).toBe("completed");
  });

  test("is waited for by a released call and by the next slice, and fails at once if no worker has it", async () => {
    const { sessionId, run, drive } = await driver.session();
    await run("await pay({ n: 1 }); await pay({ n: 2 })", afterRelease());
    const [{ id }] = await openCalls(sessionId);
    await expect(callTool(otherWorker(["pay"]), id, NEVER)).rejects.toMatchObject(waits);
    await callTool(driver.services, id, NEVER);
    await expect(drive({ services: otherWorker(["pay"]) })).rejects.toMatchObject(waits);
    expect((await drive({ services: otherWorker() })).error.message).toContain("no longer available");
  });

  test("counts while that worker runs, and after it has stopped only if it is the newer", async () => {
    const start = async (tools: string[]) => {
      const presence = new Presence(driver.store, "rolling", driver.services.log);
      await presence.announce(tools);
      for (const now = Date.now(); Date.now() === now;);
      return presence;
    };
    const [older, newer] = [await start(["both", "dropped"]), await start(["both", "added"])];
    expect(await newer.toolsElsewhere()).toEqual(["dropped"]);
    await Promise.all([older.close(), newer.close()]);
    expect([await older.toolsElsewhere(), await newer.toolsElsewhere()]).toEqual([["added"], []]);
  });
});

describe("a restored store", () => {
  test("never gives two calls one id, even if nothing notices the restore", async () => {
    const { sessionId, run } = await driver.session();
    sent.length = 0;
    const { checkpoint, step } = await load(sessionId);
    for (const n of [1, 2, 1]) {
      await run(`await pay({ n: ${n} })`);
      const { lastInput } = await load(sessionId);
      const sql = "UPDATE sessions SET step = ?, checkpoint = ? WHERE id = ?";
      const params = [step, JSON.stringify({ ...checkpoint, inbox: lastInput }), sessionId];
      await driver.store.database.transact([{ sql, params }]);
    }
    const [first, other, same] = sent.map(({ callId }) => callId.split("-"));
    expect([other[0], same]).toEqual([first[0], first]);
    expect(other).not.toEqual(first);
  });

  test("keeps the id of a call that format 1 released", async () => {
    const { sessionId, run, drive } = await driver.session();
    await run("await pay({ n: 1 })", afterRelease());
    const [{ id }] = await openCalls(sessionId);
    const sql = "UPDATE calls SET body = json_remove(body, '$.callId') WHERE id = ?";
    await driver.store.database.transact([{ sql, params: [id] }]);
    await drive();
    expect(sent.at(-1)!.callId).toBe(id);
  });

  test("takes its unclaimed calls as begun: each follows its tool's recovery, and can be resolved", async () => {
    const { sessionId, run, resume, resolve } = await driver.session();
    const source = "return Promise.all([pay({ n: 1 }), pay({ n: 2 }), sync({ n: 3 })])";
    await run(source, afterRelease());
    const [done, unknown, reconciled] = (await openCalls(sessionId)) as any[];
    sent.length = 0;
    const held = await holdTurn(driver.services, sessionId, 1, [{ ...done, outcome: { ok: true, value: 10 } }]);
    expect(held.next).toMatchObject({ state: "paused" });
    expect((await resume()).account.uncertain).toMatchObject([{ id: unknown.id }]);
    await resolve({ call: unknown.callId, done: true, value: 20 });
    expect((await run(source, { directive: "amend" })).value).toEqual([10, 20, 3]);
    expect(sent).toEqual([{ tool: "sync", n: 3, callId: reconciled.callId, recovering: true }]);
  });

  test("is noticed in a copy of the whole home, where Temporal has gone back too", async () => {
    const [home, copy] = [tempFolder(), tempFolder()];
    const open = async (PERDURE_HOME: string) => {
      const store = await openStore({ PERDURE_HOME });
      for (const state of ["running", "completed"] as const) {
        const checkpoint = { ...firstCheckpoint("", ""), state };
        await store.sessions.create({ origin: newOrigin(state, "/", "queue"), checkpoint, records: [] });
      }
      const found = [(await currentEpoch(store)) > 0, await store.epochs.suspectIds()];
      await store.database.close();
      return found;
    };
    expect([await open(home), await open(home)]).toEqual([
      [false, []],
      [false, []],
    ]);
    cpSync(home, copy, { recursive: true });
    expect(await open(copy)).toEqual([true, ["running"]]);
  });
});

test("a program serves the queues that its sessions had before the store kept one", async () => {
  const queues = ["perdure-0123456789-shop", "perdure-abcdefabcd-shop", "perdure-0123456789-old-shop"];
  for (const queue of queues)
    await driver.store.sessions.create({
      origin: newOrigin(undefined, "/", queue),
      checkpoint: firstCheckpoint("", ""),
      records: [],
    });
  const { current, earlier } = await queuesOfProgram(driver.services.env, "shop");
  expect(earlier.toSorted()).toEqual(queues.slice(0, 2));
  expect(earlier).toContain(current);
});
