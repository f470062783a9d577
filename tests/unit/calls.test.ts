import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, jest, test } from "@jest/globals";
import { z } from "zod";
import { callTool } from "../../activities/engine/calls/call-tool.ts";
import { runScript } from "../../activities/engine/script/run-script.ts";
import { fileTools } from "../../activities/tools/files/index.ts";
import { createSqlSource } from "../../activities/tools/sql/index.ts";
import { Runner } from "../../activities/tools/sql/runner.ts";
import { builtIn, type CallContext } from "../../activities/engine/tool.ts";
import { cancelTurn } from "../../activities/engine/control/close.ts";
import { openSession } from "../../activities/engine/control/open.ts";
import { StoreError } from "../../core/host/store/database.ts";
import { createHost, NEVER, untilCrash } from "../support/host.ts";
import { sessionContext } from "../support/tool-context.ts";

const run = jest.fn<(args: object, call: CallContext) => any>();
const interrupt = jest.fn<(args: object, call: any) => any>();
const input = z.object({});
const act = builtIn({ name: "act", description: "", input, effects: [], recovery: "reconcile", run, interrupt });
const sql = createSqlSource();
afterAll(() => sql.close!());
const host = await createHost([act, ...fileTools, ...(await sql.offer(sessionContext())).tools]);
const { services, store } = host;

const fullDisk = () => Object.assign(new Error("no space left on device"), { code: "ENOSPC" });
const INSERT = 'sql({ query: "CREATE TABLE t (n); INSERT INTO t VALUES (1) RETURNING n" })';

/** Starts a script of one call, whose first attempt dies at `point`. */
async function release(source: string, point?: string) {
  const sessionId = await host.newSession({ snapshots: false });
  await host.addScript(sessionId, `await ${source};`);
  const opened = await openSession(services, { sessionId });
  const { step, next } = await runScript(services, { sessionId, after: opened.step, finished: [] }, NEVER);
  const [{ id }] = (next as any).calls;
  if (point) await untilCrash(callTool(host.dyingAt(point), id, NEVER));
  return {
    attempt: () => callTool(services, id, NEVER),
    cancel: () => cancelTurn(services, { sessionId, after: step, throughInput: 1 }),
    async result() {
      for await (const event of store.events.read(sessionId))
        if (event.type === "tool_result" && event.id === id) return event.error?.name ?? event.preview;
    },
  };
}

function failNextQuery() {
  const error = { name: "ToolError", message: "disk I/O error", code: "SQLITE_IOERR_SHMSIZE" };
  jest.spyOn(Runner.prototype, "send").mockResolvedValueOnce({ ok: false, error, unrecorded: true });
}

test("a cancel settles no call until the disk has taken its fence", async () => {
  const call = await release("act({})", "after-claim");
  interrupt.mockRejectedValueOnce(fullDisk());
  await expect(call.cancel()).rejects.toThrow("no space");
  expect(await call.result()).toBeUndefined();
  await call.cancel();
  expect(await call.result()).toBe("Interrupted");
});

test("a call that cannot be stopped is reported as unknown, and does not hold up the cancel", async () => {
  const call = await release("act({})", "after-claim");
  interrupt.mockRejectedValueOnce(new Error("Locked"));
  expect((await call.cancel()).next).toMatchObject({ state: "cancelled" });
  expect(await call.result()).toBe("OutcomeUnknown");
});

test("a cancel takes the claim from an attempt that still runs", async () => {
  const call = await release("act({})");
  run.mockImplementationOnce(async (_, { claim }) => {
    let overwritten;
    interrupt.mockImplementationOnce(async () => void (overwritten = await claim.update("Mine").catch((e) => e.name)));
    await call.cancel();
    return overwritten;
  });
  expect((await call.attempt()).preview).toContain("Superseded");
  expect(await call.result()).toBe("Interrupted");
});

test("an overtaken attempt cannot report a failure while its successor acts", async () => {
  const call = await release("act({})");
  run.mockImplementationOnce(async (_, { callId }) => {
    await store.calls.claim((await store.calls.get(callId.split("-")[0]))!);
    throw new Error("Nothing happened");
  });
  await expect(call.attempt()).rejects.toThrow("taken over");
  expect(await call.result()).toBeUndefined();
});

test("a full disk in a tool's own bookkeeping is not the call's failure", async () => {
  const call = await release("act({})");
  run.mockRejectedValueOnce(fullDisk()).mockResolvedValueOnce("Done");
  await expect(call.attempt()).rejects.toThrow("no space");
  await call.attempt();
  expect(await call.result()).toBe("Done");
});

test.each(["attempt", "cancel"] as const)(
  "a SQL write is found by the next %s that can read its ledger",
  async (next) => {
    const call = await release(INSERT.replace(" RETURNING n", ""), "after-effect");
    failNextQuery();
    await expect(call[next]()).rejects.toThrow("disk I/O error");
    await call[next]();
    expect(await call.result()).toBe("[]");
  },
);

test.each(["attempt", "cancel"] as const)("the next %s has a SQL write's rows without the database", async (next) => {
  const call = await release(INSERT, "after-effect");
  failNextQuery();
  await call[next]();
  expect(await call.result()).toBe('[{"n":1}]');
});

test("a new file is written although the store kept its note and then reported a fault", async () => {
  const call = await release('write_file({ path: "new", content: "Text" })');
  const keepNote = store.calls.keepNote.bind(store.calls);
  jest.spyOn(store.calls, "keepNote").mockImplementationOnce(async (entry, note) => {
    await keepNote(entry, note);
    throw new StoreError("The connection was lost");
  });
  await expect(call.attempt()).rejects.toThrow("connection");
  await call.attempt();
  expect(readFileSync(join(host.workspace, "new"), "utf8")).toBe("Text");
});
