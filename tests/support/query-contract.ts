import { expect, test } from "@jest/globals";
import { listCosts, listDecisions, listInbox, listSessions } from "../../client/sessions/queries.ts";
import { timed } from "../../core/events.ts";
import type { Store } from "../../core/host/store/index.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { Retention } from "../../core/host/store/retention.ts";
import { noChanges } from "../../core/host/store/sessions.ts";
import { firstCheckpoint } from "../../core/session.ts";
import { NO_USAGE } from "../../core/usage.ts";

/** Every page, one row at a time. */
async function paged(query, backend, options = {}) {
  const rows: any[] = [];
  for (;;) {
    const [row] = await query(backend, { ...options, limit: 1, after: rows.at(-1)?.cursor });
    if (!row) return rows;
    rows.push(row);
  }
}

/** The queries across sessions, for each kind of database. */
export function queryContract(open: () => Promise<Store>) {
  test("sessions, waits, costs and decisions are found by user, page by page, and the last two outlive sessions", async () => {
    const store = await open();
    const backend = { store } as never;
    const commit = async (id: string, checkpoint: object, changes: object = {}) => {
      const session = (await store.sessions.get(id))!;
      await store.sessions.commit(session, { ...noChanges({ ...session.checkpoint, ...checkpoint }), ...changes });
    };
    for (const [id, user] of [["a1", "ada"], ["a2", "ada"], ["a3", "ada"], ["b1", "bob"], ["none"]]) {
      const origin = { id, user, workspace: "/w", taskQueue: "q", traceId: id, createdAt: 1 };
      await store.sessions.create({ origin, checkpoint: firstCheckpoint("settings", `Title ${id}`), records: [] });
    }
    const request = (sessionId: string, n: number, kind: string) =>
      ({
        id: `${sessionId}.${n}`,
        sessionId,
        callId: `${sessionId}.${n}`,
        kind,
        tool: "refund",
        arguments: { n },
      }) as any;
    const asking = (id: string) => ({ requests: [request(id, 0, "approval"), request(id, 1, "question")] });
    const spent = (steps: number, cost: number | null) => ({ ...NO_USAGE, steps, inputTokens: steps * 3e9, cost });
    await commit("a1", { state: "failed", usage: spent(1, 0.25) });
    await commit("a1", { usage: spent(2, 0.75) });
    await commit("a2", { state: "running", usage: spent(1, 1) }, asking("a2"));
    await commit("a3", { state: "completed" });
    await commit("b1", { state: "running", usage: spent(1, null) }, asking("b1"));
    await commit("none", { state: "running", usage: spent(1, 2) }, asking("none"));
    const prompt = recordOf([{ type: "text", text: "Refund the ÉCLAIR order" }]);
    await store.inputs.add("a3", "i", { kind: "prompt", content: prompt.hash }, [prompt]);

    const ids = async (options) => (await paged(listSessions, backend, options)).map((row) => row.sessionId).sort();
    expect(await ids({})).toEqual(["a1", "a2", "a3", "b1", "none"]);
    expect(await ids({ allUsers: true })).toEqual(["a1", "a2", "a3", "b1"]);
    expect(await ids({ user: "ada", state: "failed" })).toEqual(["a1"]);
    expect(await ids({ user: "ada", state: "waiting" })).toEqual(["a2"]);
    expect(await ids({ state: "running" })).toEqual(["a3"]);
    expect(await ids({ state: "completed" })).toEqual([]);
    expect(await ids({ search: "éclair  TITLE" })).toEqual(["a3"]);
    expect(await ids({ search: "%" })).toEqual([]);
    expect([await ids({ scorecard: true }), await ids({ scorecard: false })]).toEqual([[], await ids({})]);
    await expect(listSessions(backend, { after: "nonsense" })).rejects.toThrow("no cursor");

    const waits = async (options) => (await paged(listInbox, backend, options)).map((row) => row.request.id).sort();
    expect(await waits({})).toHaveLength(6);
    expect(await waits({ user: "ada" })).toEqual(["a2.0", "a2.1"]);
    expect(await waits({ user: "ada", approver: true })).toEqual(["a2.0", "a2.1", "b1.0"]);
    const oldest = await paged(listInbox, backend, { user: "ada", approver: true, bySession: true });
    expect(oldest.map(({ request, count }) => `${request.id} of ${count}`).sort()).toEqual(["a2.0 of 2", "b1.0 of 1"]);

    const granted = (by: string) => ({ outcome: { ok: true as const, value: null }, by, at: 0 });
    for (const by of ["carol", "too late"])
      await store.requests.answer("a2", request("a2", 0, "approval"), granted(by));
    const unseen = timed({ type: "decision", requestId: "r", tool: "shell", approved: true, by: "bob", yes: true });
    for (const events of [[unseen, unseen], [unseen]]) await commit("b1", {}, { events });
    for (const id of ["a1", "a2", "b1"]) await new Retention(store.database).remove(id);

    expect(await paged(listCosts, backend)).toMatchObject([
      { user: null, usage: spent(1, 2) },
      { user: "ada", usage: spent(3, 1.75) },
      { user: "bob", usage: spent(1, null) },
    ]);
    expect(await listCosts(backend, { since: new Date(Date.now() + 1) })).toEqual([]);
    expect(await paged(listDecisions, backend)).toHaveLength(2);
    expect(await listDecisions(backend, { user: "bob" })).toMatchObject([{ kind: "yes", tool: "shell", by: "bob" }]);
    expect(await listDecisions(backend, { sessionId: "a2" })).toMatchObject([
      { user: "ada", kind: "approval", approved: true, by: "carol", arguments: { n: 0 } },
    ]);
    await store.decisions.eraseDetails("a2");
    expect((await listDecisions(backend, { sessionId: "a2" })).map((row) => row.arguments)).toEqual([undefined]);
    expect(await store.decisions.forgetBefore(Date.now() + 1)).toBe(2);
    expect(await listDecisions(backend, {})).toEqual([]);
  });
}
