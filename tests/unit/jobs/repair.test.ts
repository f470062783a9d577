import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, jest, test } from "@jest/globals";
import { callTool } from "../../../activities/engine/calls/call-tool.ts";
import { openSession } from "../../../activities/engine/control/open.ts";
import { runScript } from "../../../activities/engine/script/run-script.ts";
import { Toolboxes } from "../../../activities/engine/toolbox/toolboxes.ts";
import { callModel } from "../../../activities/engine/turn/model.ts";
import { createScheduledSession, finishScheduledRun } from "../../../activities/jobs/firing.ts";
import { createRepairSource } from "../../../activities/jobs/repair-tools.ts";
import { approve, deny } from "../../../client/sessions/decisions.ts";
import { currentResult } from "../../../client/sessions/lookup.ts";
import { calls, runs, says, type ScriptedRequest, serveScriptedModel } from "../../../client/testing/index.ts";
import { writeEnvironment } from "../../../core/host/environment/saved.ts";
import { sessionsOf } from "../../../core/host/jobs/runs.ts";
import { scriptIn } from "../../../core/host/jobs/templates.ts";
import { StoreError } from "../../../core/host/store/database.ts";
import { recordOf } from "../../../core/host/store/records.ts";
import { Retention } from "../../../core/host/store/retention.ts";
import { isActive } from "../../../core/session.ts";
import { settingsSchema } from "../../../core/settings/index.ts";
import { finalizers, tempFolder } from "../../support/basics.ts";
import { createDriver, recordingTool, serveLedger } from "../../support/driver.ts";
import { NEVER, untilCrash } from "../../support/host.ts";

const notify = recordingTool("notify", undefined, { effects: ["network"] });
let driver: Awaited<ReturnType<typeof createDriver>>;
beforeAll(async () => {
  driver = await createDriver([notify.tool], { PERDURE_ENCRYPTION_KEY: randomBytes(32).toString("base64") });
  const { services, tools } = driver;
  const sources = [
    createRepairSource(
      () => services,
      async () => {},
    ),
    { offer: () => ({ tools }) },
  ];
  services.toolboxes = new Toolboxes({ ...services, sources });
});

const SOURCE = `const orders = await (await fetch(input + "/orders")).json();
for (const order of orders) await fetch(input + "/sync", { method: "POST", body: JSON.stringify({ id: order.toFixed() }) });`;
const GOOD = SOURCE.replace("order.toFixed()", "Number(order).toFixed()");
const CARELESS = SOURCE.replace("order.toFixed()", "Number(order)");
const propose = (source: string) => calls("propose_patch", { source, explanation: "Ids can be text." });
const POINTS = ["before-claim", "after-claim", "after-effect", "after-result", "before-commit", "after-commit"];
let jobs = 0;

/** A job whose API gives `orders`. Its model goes by how many results it has had, so a request may be sent twice. */
async function setUp(
  replies: any[],
  { allow = [], ask = [], source = SOURCE, timeout, webhook, ...template }: any = {},
) {
  const { store, services, backend } = driver;
  const state = { orders: [1, 2] as unknown[], isKilled: false, isReceiverDown: false };
  const api = await serveLedger((_, path) => (path === "/orders" ? state.orders : 200));
  const model = await serveScriptedModel(
    ({ parts }: ScriptedRequest) => replies[parts.filter(({ type }) => type === "result").length] ?? says("Done."),
  );
  finalizers.push(() => model.close());
  const [scheduleId, workspace] = [`job${jobs++}`, tempFolder()];
  const stored = recordOf(
    settingsSchema.parse({
      snapshots: false,
      webhook,
      provider: "anthropic",
      model: "claude-opus-5-6",
      policy: { allow: [...allow, `web_fetch(${api.host})`], ask, approval_timeout_seconds: timeout },
    }),
  );
  const script = recordOf({ language: "typescript", source, input: api.url, name: "sync.ts" });
  const input = { kind: "script", script: script.hash, yes: template.yes ?? true };
  const about = { scheduleId, workspace, when: "", createdAt: Date.now(), title: "sync.ts", version: 1, repair: true };
  const { hash } = await store.jobs.add({
    ...about,
    settings: stored.hash,
    input,
    records: [stored, script],
    ...template,
  });
  writeEnvironment(join(services.env.PERDURE_HOME!, "schedules"), hash, model.env);
  const job = async () => (await store.jobs.get(hash))!;

  /** If it `isKilled`, the activity first dies once at every point that it reaches. */
  async function attempt<Result>(isKilled: boolean, work: (using: typeof services) => Promise<Result>) {
    for (const point of isKilled ? POINTS : []) await untilCrash(work(driver.dyingAt(point)));
    return work(services);
  }
  /** Does what the workflows would, until all of the job's sessions have stopped or wait for a person. */
  async function settle() {
    for (let steps = "", before; before !== steps;) {
      before = steps;
      steps = "";
      for (const root of await sessionsOf(store, await job())) {
        for (const { id: sessionId, ...session } of [root, ...(await store.sessions.subagentsOf(root.id))]) {
          if (!isActive(session)) continue;
          // The run's own requests are not safe to repeat, so a kill would leave them uncertain.
          const activity = (work) => attempt<any>(state.isKilled && sessionId.includes("-repair"), work);
          let position = await activity((using) => openSession(using, { sessionId }));
          for (let { next, step: after } = position; next.kind !== "stopped"; { next, step: after } = position) {
            if (next.kind === "model")
              position = await activity((using) => callModel(using, { sessionId, after }, 1, NEVER));
            else if (!next.ready && next.calls.length === 0) break;
            else {
              const finished = next.calls.map(({ id }) => id);
              for (const id of finished) await activity((using) => callTool(using, id, NEVER));
              position = await activity((using) => runScript(using, { sessionId, after, finished }, NEVER));
              if (
                position.next.kind === "script" &&
                position.next.parked &&
                finished.length === 0 &&
                (await isIdle(sessionId))
              )
                break;
            }
          }
          steps += `${sessionId} ${position.next.kind} ${(await store.sessions.get(sessionId))!.lastEvent},`;
        }
      }
    }
  }
  const isIdle = async (id: string) => !((await store.sessions.get(id))!.checkpoint.turn.phase as any).run?.ready;
  let firings = 0;
  /** Undefined if the firing is skipped. */
  async function fire(whileItWaits?: (id: string) => Promise<unknown>) {
    const request = { template: hash, sessionId: `${scheduleId}-${firings++}`, taskQueue: "queue" };
    if (!(await createScheduledSession(services, request))) return undefined;
    await settle();
    await whileItWaits?.(request.sessionId);
    await settle();
    const finish = () => finishScheduledRun(services, request, async () => state.isReceiverDown);
    const repair = await finish();
    expect(await finish()).toBe(repair);
    await settle();
    return { run: request.sessionId, repair: repair! };
  }
  async function answer(how: typeof approve | typeof deny, id: string, options = {}) {
    await how(backend, (await store.sessions.get(id))!, options);
    await settle();
  }
  const fail = async () => ((state.orders = [3, "4", 5]), (await fire())!);
  const synced = () => api.received.map(({ id }) => id).join();
  return {
    state,
    api,
    model,
    workspace,
    job,
    fire,
    fail,
    settle,
    answer,
    synced,
    result: (id) => currentResult(store, id) as any,
  };
}

test("a patch is refused until it keeps earlier runs and the failed one's effects, and changes nothing until it is approved", async () => {
  const skipsDone = GOOD.replace("of orders", "of orders.filter((order) => order !== 3)");
  const { model, job, fire, fail, answer, synced, result } = await setUp(
    [CARELESS, skipsDone, `${SOURCE}\n// Nothing.`, "nonsense(", `// @amend force\n${GOOD}`].map(propose),
  );
  await fire();
  const { run, repair } = await fail();
  const told = model.requests.at(-1)!.parts.flatMap((part) => (part.type === "result" ? [part.text] : []));
  expect(told).toEqual([
    expect.stringMatching(/changed earlier runs[^]*before: .*id\\":\\"1\\"[^]*after: .*id\\":1/),
    expect.stringMatching(/no longer asks for 1 call[^]*has not run\.\nCorrect it/),
    expect.stringContaining("just as before"),
    expect.stringContaining("Error"),
    expect.stringContaining("accepted"),
  ]);
  const [request] = (await result(repair)).pending;
  expect(request.preview).toMatch(/1 of 1 run the same[^]*1 finished effect not[^]*2 requests[^]*\n\+for .*Number/);
  expect([await fire(), synced(), (await job()).current.version]).toEqual([undefined, "1,2,3", 1]);

  await answer(approve, repair);
  expect([(await result(run)).state, (await result(run)).reused, synced()]).toEqual(["completed", 1, "1,2,3,4,5"]);
  expect([(await job()).current.version, scriptIn((await job()).current)!.source]).toEqual([2, GOOD]);

  const home = driver.services.env.PERDURE_HOME!;
  const files = readdirSync(home).filter((name) => name.startsWith("store.db"));
  const stored = files.map((name) => readFileSync(join(home, name), "latin1")).join();
  expect(stored).toContain(repair);
  for (const sealed of ["toFixed", "web_fetch(127", (await job()).patch!]) expect(stored).not.toContain(sealed);
});

test("a kill at any point of a repair still gives one request, one version and one amend", async () => {
  const { state, job, fail, settle, synced, result } = await setUp([propose(GOOD)]);
  state.isKilled = true;
  const { run, repair } = await fail();
  expect((await result(repair)).pending).toHaveLength(1);
  await approve(driver.backend, (await driver.store.sessions.get(repair))!, {});
  // The store goes away between the new version and the amend.
  const add = jest.spyOn(driver.store.inputs, "add").mockRejectedValueOnce(new StoreError());
  await expect(settle()).rejects.toThrow(StoreError);
  add.mockRestore();
  await settle();
  expect([(await job()).current.version, synced()]).toEqual([2, "3,4,5"]);
  expect([(await result(repair)).state, (await driver.store.sessions.get(run))!.lastInput]).toEqual(["completed", 2]);
});

test("the model can read what the run read, and can neither change nor approve anything", async () => {
  const probe = `const [{ arguments: { url }, value }] = await failed_run_calls();
    console.log(value.body);
    const tries = [
      () => web_fetch({ url }),
      () => web_fetch({ url, method: "POST" }),
      () => write_file({ path: "a.txt", content: "" }),
      () => shell({ command: "touch b.txt" }),
      () => notify({}),
      () => subagent({ prompt: "Do it for me" }),
    ];
    return (await Promise.allSettled(tries.map((each) => each()))).map((each: any) => each.reason?.name ?? "ran").join();`;
  const allow = ["notify", "write_file", "shell"];
  const { model, workspace, fail, synced } = await setUp([runs(probe), runs('await repair.apply({ patch: "" })')], {
    allow,
  });
  await fail();
  expect(model.requests[1].lastResult).toMatch(/^\[3,"4",5\]\s+Returned: ran,Denied,Denied,Denied,Denied,ToolError/);
  expect(model.requests[2].lastResult).toContain("Nothing ran");
  expect([synced(), notify.calls, existsSync(join(workspace, "a.txt"))]).toEqual(["3", [], false]);
});

test("after a denial firings go on, and the next repair hears why; after no patch, the model rests until a good run", async () => {
  const replies = [propose(GOOD)];
  const { state, model, job, fire, fail, answer, result } = await setUp(replies);
  const first = await fail();
  await answer(deny, first.repair, { reason: "ask the vendor" });
  expect((await result(first.repair)).error.message).toMatch(/ask the vendor.*stays at version 1.*Firings go on/);
  expect([(await result(first.run)).state, (await job()).current.version]).toEqual(["failed", 1]);

  replies.length = 0;
  const second = await fail();
  expect(model.requests.at(-1)!.prompt).toContain("ask the vendor");
  expect((await result(second.repair)).error.message).toContain("No patch was proposed");
  expect((await fail()).repair).toBeUndefined();
  state.orders = [];
  await fire();
  expect((await fail()).repair).toBeDefined();
});

test("one approval covers the plan of a job without --yes", async () => {
  const { state, fire, answer, synced, result } = await setUp([propose(GOOD)], { yes: false, ask: ["web_fetch"] });
  state.orders = [3, "4", 5];
  const { run, repair } = (await fire(async (id) => {
    await answer(approve, id);
    await answer(approve, id);
  }))!;
  await answer(approve, repair, { by: "ada" });
  expect([(await result(run)).state, synced()]).toEqual(["completed", "3,4,5"]);
});

test("a repair pauses at its cost limit, and --yes does not approve its patch when it goes on", async () => {
  const dear = { ...propose(CARELESS), tokens: { inputTokens: 1_000_000 } };
  const { model, job, fire, fail, settle, result } = await setUp([dear, propose(GOOD)]);
  await fire();
  const { repair } = await fail();
  expect([(await result(repair)).pauseCause, model.requests.length, await fire()]).toEqual(["max_cost", 1, undefined]);

  const { store } = driver;
  const limited = await store.records.get<object>((await store.sessions.get(repair))!.checkpoint.settings);
  const settings = recordOf({ ...limited, max_cost: 100 });
  await store.inputs.add(repair, "more", { kind: "resume", yes: true, settings: settings.hash }, [settings]);
  await settle();
  expect([(await result(repair)).state, (await job()).current.version]).toEqual(["waiting", 1]);
});

test("a patch is not applied to a run that someone has amended meanwhile", async () => {
  const { job, fail, settle, answer, synced, result } = await setUp([propose(GOOD)]);
  const { run, repair } = await fail();
  await driver.addScript(run, `// @amend\n${GOOD}`);
  await settle();
  await answer(approve, repair);
  expect([(await result(repair)).state, (await job()).current.version, synced()]).toEqual(["failed", 1, "3,4,5"]);
});

test("a patch that nobody answers expires, and changes nothing", async () => {
  const { job, fail, settle, result } = await setUp([propose(GOOD)], { timeout: 0.001 });
  const { repair } = await fail();
  await settle();
  expect((await result(repair)).error.message).toMatch(/Nobody answered.*Firings go on/);
  expect([(await job()).current.version, (await fail()).repair]).toEqual([1, undefined]);
});

test("a failed lap is patched against the laps before it, and goes on with its own input", async () => {
  const source = `const { url, left }: any = typeof input === "string" ? { url: input, left: [1, 2, "3", 4] } : input;
    await fetch(url + "/sync", { method: "POST", body: JSON.stringify({ id: left[0].toFixed() }) });
    if (left.length > 1) await continue_with({ url, left: left.slice(1) });`;
  const good = source.replace("left[0]", "Number(left[0])");
  const { model, fire, answer, synced } = await setUp([good.replace("slice(1)", "slice(2)"), good].map(propose), {
    source,
  });
  const { repair } = (await fire())!;
  expect(model.requests[1].lastResult).toContain("before: continue_with(");
  await answer(approve, repair);
  expect(synced()).toBe("1,2,3,4");
});

test("a script that no longer passes its check is patched, and run from its top", async () => {
  const { fail, answer, synced } = await setUp([propose(GOOD)], {
    source: SOURCE.replace("await fetch", "await gone"),
  });
  await answer(approve, (await fail()).repair);
  expect(synced()).toBe("3,4,5");
});

test("a job keeps its last completed runs and all that failed, and its versions outlast a sweep until it is removed", async () => {
  const { store } = driver;
  const { state, job, fire, fail } = await setUp([], { keep: 2, repair: false });
  const failed = await fail();
  state.orders = [];
  const good = [await fire(), await fire(), await fire()];
  const ids = (await sessionsOf(store, await job())).map(({ id }) => id);
  expect(ids.sort()).toEqual([failed.run, good[1]!.run, good[2]!.run]);

  const first = await job();
  expect([await store.jobs.addVersion(first, { title: "two" }), await store.jobs.addVersion(first, {})]).toEqual([
    true,
    false,
  ]);
  await new Retention(store.database).sweep(0);
  expect((await store.jobs.versions(first)).map(({ title }) => title)).toEqual(["two", "sync.ts"]);
  await store.jobs.remove(first);
  expect([await job(), await store.jobs.addVersion(first, {})]).toEqual([undefined, false]);
});

test("a run beyond those that a job keeps stays until its webhook has its report", async () => {
  const { state, job, fire } = await setUp([], { keep: 1, webhook: { url: "http://127.0.0.1/never-called" } });
  const kept = async () => (await sessionsOf(driver.store, await job())).length;
  Object.assign(state, { orders: [], isReceiverDown: true });
  await fire();
  await fire();
  expect(await kept()).toBe(2);
  state.isReceiverDown = false;
  await fire();
  expect(await kept()).toBe(1);
});

test("a schedule of format 1 fires, keeps all its runs, and can get a second version", async () => {
  const { state, job, fire } = await setUp([], { version: undefined, repair: undefined });
  state.orders = [];
  await fire();
  await driver.store.jobs.addVersion(await job(), {});
  await fire();
  expect((await sessionsOf(driver.store, await job())).map((run) => run.job!.version).sort()).toEqual([1, 2]);
});
