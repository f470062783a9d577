import { execFileSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, test } from "@jest/globals";
import { runs, says, serveScriptedModel } from "../../client/testing/index.ts";
import { TABLES } from "../../core/host/store/migrations.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { finalizers, tempFolder, until } from "../support/basics.ts";
import { connect } from "../support/client.ts";
import { startWorker } from "../support/cluster.ts";
import { serveLedger } from "../support/driver.ts";
import { cleanEnv, useStack } from "../support/harness.ts";
import { postgresPrograms, startPostgres } from "../support/postgres.js";

const IBAN = "DE89370400440532013000";
const TOKEN = "token-of-alice";

/**
 * The columns of text that hold no content: names, ids and kinds. Every other column of every table, also of one that is
 * added later, has to be filled by the sessions below, and to hold only what is sealed.
 */
const CLEAR = new Set(
  `sessions.id sessions.root sessions.workspace sessions.owner deleted.id_hash holds.session events.session
  inputs.session inputs.id calls.id calls.session requests.id requests.session requests.root requests.call_id requests.kind
  shapes.tool projects.workspace plans.session sealing_keys.id operations.holder places.quota places.holder
  queues.name queues.body sessions.state decisions.id decisions.session decisions.owner decisions.workspace
  spending.owner spending.workspace jobs.id jobs.repair lap_records.session emitted.session workers.id workers.queue
  workers.body disks.session disks.body folders.name folders.path epochs.copy suspects.session`.split(/\s+/),
);
/** Marks that stand in columns of sealed text. */
const MARK = /^(message|session:[\w.-]+|\[\])$/;

const EXTENSION = `export default (api) => {
  const input = { type: "object" };
  api.addTool({ name: "look", description: "Looks.", input, effects: ["read"], run: (args) => args });
  api.addTool({
    name: "refund", description: "Refunds.", input, effects: ["write"], key: ({ iban, n }) => iban + n,
    async run({ iban, n }, { user, env }) {
      const answer = await fetch(process.env.BANK, { method: "POST", body: JSON.stringify({ n, user, token: env.TOKEN, by: process.env.SITE }) });
      if (answer.status === 429) throw Object.assign(new Error("Busy with " + iban + " for " + env.TOKEN), { name: "TransientError", beforeEffect: true });
      return iban;
    },
  });
}`;

// The stack lends only its server. Each host has a home of its own, and they share nothing but Temporal and PostgreSQL.
const stack = useStack();

(postgresPrograms() ? describe : describe.skip)("users on an encrypted cluster (skipped without PostgreSQL)", () => {
  let shared: Record<string, string>;
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  const host = (extra = {}) => cleanEnv({ ...shared, PERDURE_HOME: tempFolder(), ...extra });
  const clientOf = async (extra = {}) => {
    const client = await connect({ env: host(extra), taskQueue: "sealed" });
    finalizers.unshift(() => client.close());
    return client;
  };

  beforeAll(async () => {
    postgres = await startPostgres();
    finalizers.push(() => postgres.stop());
    await stack.temporal("operator", "namespace", "create", "--namespace", "sealed");
    shared = {
      PERDURE_STORE: postgres.url,
      PERDURE_ENCRYPTION_KEY: "a-key-of-at-least-thirty-two-characters",
      TEMPORAL_ADDRESS: (await stack.status()).temporalAddress!,
      TEMPORAL_NAMESPACE: "sealed",
    };
    await (await clientOf()).list();
    // Keeps every row that is ever written, also those that last for a moment.
    await postgres.query(
      postgres.url,
      `CREATE TABLE public.written (name TEXT, cells JSONB);
       CREATE FUNCTION public.keep() RETURNS trigger LANGUAGE plpgsql AS
         'BEGIN INSERT INTO public.written VALUES (TG_TABLE_NAME, to_jsonb(NEW)); RETURN NULL; END';
       ${TABLES.map((table) => `CREATE TRIGGER keep AFTER INSERT OR UPDATE ON perdure.${table} FOR EACH ROW EXECUTE FUNCTION public.keep();`).join("\n")}`,
    );
  });

  test("every call goes out as its user, and neither the store nor Temporal holds content in clear", async () => {
    let requests = 0;
    const bank = await serveLedger(() => (requests++ === 0 ? 429 : 200));
    const source = `await look({ ${IBAN.slice(0, 4)}: "${IBAN}" }); console.log("${IBAN}"); await store("iban", "${IBAN}");
      for (const n of [0, 1, 2, 3, 4, 5]) await refund({ iban: "${IBAN}", n });
      return await subagent({ prompt: "Check ${IBAN}" })`;
    const model = await serveScriptedModel([runs(source), says(`${IBAN} is fine`), says(IBAN)]);
    finalizers.push(() => model.close());
    const workerAt = (SITE: string) =>
      startWorker(host({ SITE, BANK: bank.url, TOKEN: "the-service-account" }), "--task-queue", "sealed");
    const workspace = tempFolder({ "bank.mjs": EXTENSION });
    const settings = { extensions: [join(workspace, "bank.mjs")], snapshots: false };
    const [app, operator] = [await clientOf(model.env), await clientOf({ TOKEN: "the-operators" })];
    const alice = { user: "alice", context: { iban: IBAN }, secrets: { TOKEN } };

    const east = await workerAt("east");
    const { sessionId } = await app.run(`Refund ${IBAN}`, { ...alice, workspace, settings, idempotencyKey: "first" });
    const plan = await operator.plan(sessionId);
    await operator.approve(sessionId);
    await until(async () => bank.received.length === 1 && (await operator.result(sessionId)).state === "waiting");
    await east.stop();
    const west = await workerAt("west");
    await operator.resume(sessionId);
    await operator.approve(sessionId, { plan: (await operator.plan(sessionId)).id });
    expect(await (await operator.attach(sessionId)).result()).toMatchObject({ state: "completed", text: IBAN });
    expect(plan.calls.length).toBeGreaterThan(1);
    expect(bank.received).toEqual(
      [0, 1, 2, 3, 4, 5].map((n) => ({ n, user: "alice", token: TOKEN, by: n === 0 ? "east" : "west" })),
    );

    // What only a session with the host's tools writes: notes of calls, rules, shapes.
    const local = `await look({ iban: "${IBAN}" }); await write_file({ path: "${IBAN}", content: "x", append: true }); return "${IBAN}"`;
    const own = await operator.runScript(local, { workspace, settings });
    await operator.approve(own.sessionId, { always: true, project: true });
    expect((await (await operator.attach(own.sessionId)).result()).value).toBe(IBAN);
    await operator.fork(own.sessionId);
    await operator.emit(own.sessionId, IBAN, IBAN, { key: IBAN });

    const laps = `if (!input) await continue_with("${IBAN}"); await refund({ iban: input, n: 6 })`;
    const timing = { id: "watch", every: "1d", workspace, settings, yes: true };
    await app.addSchedule({ source: laps, name: IBAN }, { ...alice, ...timing });
    await expect(operator.updateSchedule("watch", { secrets: { TOKEN: "mine" } })).rejects.toThrow("Only its own user");
    await operator.updateSchedule("watch", { keep: 5 });
    expect((await (await operator.startJob("watch")).result()).error).toBeNull();
    expect(bank.received.at(-1)).toEqual({ n: 6, user: "alice", token: TOKEN, by: "west" });

    const rows = await postgres.query(postgres.url, "SELECT * FROM public.written");
    const columns = await postgres.query(
      postgres.url,
      "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'perdure' AND data_type = 'text'",
    );
    const faults = columns.flatMap(({ table_name: table, column_name: column }) => {
      const cells = rows.flatMap(({ name, cells }) => (name === table ? (cells[column] ?? []) : []));
      if (CLEAR.has(`${table}.${column}`)) return [];
      if (cells.some((cell) => !/^sealed:[0-9a-f]{8}:/.test(cell) && !MARK.test(cell)))
        return `${table}.${column} is clear`;
      // No job is repaired here. tests/unit/jobs/repair.test.ts fills that column under a key.
      if (`${table}.${column}` === "jobs.patch") return [];
      return cells.some((cell) => cell.startsWith("sealed:")) ? [] : `${table}.${column} was never filled`;
    });
    expect(faults).toEqual([]);
    const programs = dirname(realpathSync(join(postgresPrograms()!, "initdb")));
    const dump = execFileSync(join(programs, "pg_dump"), [postgres.url], {
      encoding: "utf8",
      maxBuffer: 1 << 28,
    });
    expect(dump).toContain(sessionId);
    // The third would confirm a guess: a script returned exactly this.
    for (const hidden of [IBAN, TOKEN, recordOf(IBAN).hash]) expect(dump).not.toContain(hidden);

    const temporal = await operator.backend.temporal();
    const { workflowService: service } = temporal;
    const kept: unknown[] = [await service.describeSchedule({ namespace: "sealed", scheduleId: "watch" })];
    const { executions } = await service.listWorkflowExecutions({ namespace: "sealed" });
    for (const { execution } of executions)
      kept.push(
        await service.getWorkflowExecutionHistory({ namespace: "sealed", execution }),
        await service.describeWorkflowExecution({ namespace: "sealed", execution }),
      );
    const text = textIn(kept);
    for (const present of [`${sessionId}.sub-`, "binary/encrypted", "Encoded failure"]) expect(text).toContain(present);
    for (const hidden of [IBAN, TOKEN, "Busy with"]) expect(text).not.toContain(hidden);
    expect(JSON.stringify([east.logs, west.logs])).not.toContain(TOKEN);

    await expect(startWorker(host({ PERDURE_ENCRYPTION_KEY: "" }))).rejects.toThrow(
      "PERDURE_ENCRYPTION_KEY is not set",
    );
  });
});

/** All the text in Temporal's messages, with their bytes read as text too. */
function textIn(value: any): string {
  if (ArrayBuffer.isView(value)) return Buffer.from(value as Uint8Array).toString();
  return typeof value === "object"
    ? Object.values(value ?? {})
        .map(textIn)
        .join("\n")
    : String(value);
}
