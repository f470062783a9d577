// The product's worker, with the ledger's tools and a trap at each point of interest.
import { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { PassThrough } from "node:stream";
import { Worker } from "@temporalio/worker";
import { LiveEvents } from "../../dist/activities/engine/turn/stream.js";
import { createLogger } from "../../dist/core/host/logger.js";
import { identify } from "../../dist/core/host/processes/identity.js";
import { Channel } from "../../dist/sandbox/channel.js";
import { serveQueue } from "../../dist/worker/serve.js";
import { stampModelRequests } from "./crossing.js";
import { ACTED_HEADER, ledgerTools } from "./ledger.js";
import { SWITCH_OFF } from "./safeguards.js";
import { isBusy, noteClaim, sharedAnywhere, sharedHere } from "./sharing.js";
import { arm, around, reached as springAt, report, spring } from "./trap.js";

const { env } = process;

if (Number(env.CRASH_WORKERS) > 1) await stampModelRequests(env);

function reached(point) {
  if (point === "after-claim") noteClaim();
  springAt(point, sharedHere());
}

// For kills from outside, which count only while an activity runs.
setInterval(() => {
  const fault = isBusy() && spring("busy", sharedAnywhere());
  if (fault) report({ hit: fault });
}, 25).unref();

// The shop has acted or is about to, and its answer is not yet read.
subscribe("undici:request:headers", ({ response }) => {
  if (response.headers.some((name) => String(name) === ACTED_HEADER)) springAt("mid-effect");
});

around(LiveEvents.prototype, "emit", (emit, [event]) => {
  emit();
  if (event.type === "delta") reached("mid-stream");
});

around(Worker.prototype, "createWorkflow", async (create, [activation, start]) => {
  if (start.continuedFromExecutionRunId && !activation.isReplaying) {
    report({ continued: activation.runId });
    reached("after-continue");
  }
  const created = await create();
  around(created.workflow, "activate", async (activate) => {
    const completion = await activate();
    const commands = completion.successful?.commands ?? [];
    if (commands.some((command) => command.continueAsNewWorkflowExecution)) reached("before-continue");
    return completion;
  });
  return created;
});

// Inside a step's transaction, with its checkpoint written and its records on their way.
const writesRecords = (sql) => /INSERT INTO \S*records\b/.test(sql);
if (env.PERDURE_STORE) {
  const { default: pg } = await import("pg");
  around(pg.Client.prototype, "query", (query, [sent]) => {
    const result = query();
    if ((sent.queries ?? [sent]).some((one) => writesRecords(one.text ?? one))) reached("mid-commit");
    return result;
  });
} else {
  const { default: Sqlite } = await import("better-sqlite3");
  around(Object.getPrototypeOf(new Sqlite(":memory:").prepare("SELECT 1")), "run", (run, _, { source }) => {
    const result = run();
    if (writesRecords(source)) reached("mid-commit");
    return result;
  });
}

/** A script whose process dies four times at one step fails by design, so none is aimed at more than twice. */
const aimedAt = new Map();

/** For each kind of child: the key under which an order is owed an answer, and the key that a message answers. */
const CHILDREN = {
  sandbox: {
    file: "sandbox/child.js",
    owes: (order) => (order.kind === "deliver" ? order.machine : undefined),
    pays: (reply) => reply.machine,
  },
  sqlite: { file: "sql/child.js", owes: () => 0, pays: () => 0 },
  supervisor: {
    file: "supervisor/main.js",
    owes: (request) => request.serial,
    pays: ({ kind, serial }) => (kind === "started" ? undefined : serial),
  },
};

/** A sandbox has a channel of its own, in which a message's first text is its order or its reply. */
function tap(child, onOrder, onReply) {
  if (child.send) {
    child.on("message", onReply);
    return around(child, "send", (send, [order]) => {
      const sent = send();
      onOrder(order);
      return sent;
    });
  }
  const orders = new PassThrough();
  void new Channel(orders, ([order]) => onOrder(JSON.parse(order)));
  void new Channel(child.stdio[3], ([reply]) => onReply(JSON.parse(reply)));
  around(child.stdio[3], "write", (write, [text]) => {
    const written = write();
    orders.emit("data", text);
    return written;
  });
}

function trapChild(child, name, { owes, pays }) {
  const owed = new Set();
  const scripts = new Map();
  const onOrder = (order) => {
    const key = owes(order);
    if (key === undefined) return;
    owed.add(key);
    if (order.program) scripts.set(key, order.program.source);
    const script = name === "sandbox" ? scripts.get(key) : undefined;
    const fault = (aimedAt.get(script) ?? 0) < 2 && spring(name, sharedHere());
    if (!fault) return;
    if (script) aimedAt.set(script, (aimedAt.get(script) ?? 0) + 1);
    const strike = () => {
      if (owed.has(key) && !child.killed && child.kill("SIGKILL")) report({ hit: fault });
      else arm({ ...fault, afterMs: fault.afterMs >> 1 });
    };
    if (fault.afterMs > 0) setTimeout(strike, fault.afterMs);
    else strike();
  };
  tap(child, onOrder, (reply) => owed.delete(pays(reply)));
}

around(ChildProcess.prototype, "spawn", (spawn, [{ args }], child) => {
  const result = spawn();
  report({ spawned: identify(child.pid), command: args.join(" ") });
  const found = Object.entries(CHILDREN).find(([, { file }]) => args.some((arg) => arg.endsWith(file)));
  if (found) trapChild(child, ...found);
  return result;
});

for (const name of env.CRASH_SWITCHED_OFF.split(",").filter(Boolean)) SWITCH_OFF[name]();

const log = createLogger();
process.on("unhandledRejection", (error) => log.error({ err: error }, "Unhandled rejection"));
process.on("disconnect", () => process.exit(1));
const tools = await ledgerTools(env.CRASH_LEDGER, reached, () => ({ worker: env.CRASH_WORKER, shared: sharedHere() }));
const sources = [{ offer: () => ({ tools }) }];
const callsBeforeSharing = env.CRASH_SHARING ? Number(env.CRASH_SHARING) : undefined;
const worker = await serveQueue({ env, taskQueue: env.PERDURE_TASK_QUEUE, log, sources, reached, callsBeforeSharing });
process.on("SIGTERM", () => {
  const complain = () => log.error({ isBusy: isBusy(), open: process.getActiveResourcesInfo() }, "Still stopping");
  setTimeout(complain, 30_000);
  void worker.stop();
});
report({ ready: true });
await worker.stopped;
process.exit(0);
