// Each fault is named `target` or `target:point`. It counts only if it hits work in flight. With `+shared` it waits for an
// activity that several calls share.
import { closeSync, openSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import Sqlite from "better-sqlite3";

const CALL_POINTS = ["before-claim", "after-claim", "mid-effect", "after-effect", "after-result"];
const COMMIT_POINTS = ["before-commit", "mid-commit", "after-commit"];
const WORKER_POINTS = [...CALL_POINTS, ...COMMIT_POINTS, "mid-stream", "before-continue", "after-continue"];
const SHARED_POINTS = [...CALL_POINTS, ...COMMIT_POINTS, "busy"].map((point) => `${point}+shared`);
const CLIENT_POINTS = ["before-input", "after-input", "after-decision", "after-emit", "after-signal"];
const at = (target, points) => points.map((point) => `${target}:${point}`);
const times = (count, name) => Array(count).fill(name);
/** The `count` items that come next, when each `turn` takes so many and the list goes round. */
const inTurn = (items, count, turn) =>
  Array.from({ length: count }, (_, index) => items[(turn * count + index) % items.length]);

const ALL_WORKER_POINTS = [...WORKER_POINTS, "busy", ...SHARED_POINTS];
const KILLS = [
  ...at("worker", ALL_WORKER_POINTS),
  ...at("client", [...CLIENT_POINTS, "busy"]),
  "server",
  "sandbox",
  "sandbox+shared",
  "supervisor",
  "sqlite",
];
export const FAULTS = [...KILLS, ...at("freeze", ALL_WORKER_POINTS), "full-disk", "locked-store"];
export const KILLS_IN_A_ROUND = 100;

export const isKill = (name) => KILLS.includes(name);

export function parseFault(name) {
  const [, target, named, shared] = /^([\w-]+)(?::([\w-]+))?(\+shared)?$/.exec(name);
  return { target, named, shared: shared !== undefined };
}

/** Kills that are cheap to recover from come more often. Where only long scripts share activities, fewer wait for one. */
export function faultsOfRound(round, { freezes, fullDisk, sharesEarly }) {
  const [sharedWorkers, sharedSandboxes] = sharesEarly ? [4, 6] : [1, 1];
  const turn = round >> 1;
  const frozenAt = [
    ...inTurn([...WORKER_POINTS, "busy"], 4, turn),
    ...inTurn(SHARED_POINTS, sharesEarly ? 2 : 0, turn),
  ];
  return [
    ...at("worker", [...WORKER_POINTS, ...inTurn(SHARED_POINTS, sharedWorkers, round)]),
    ...times(6 - sharedWorkers, "worker:busy"),
    ...times(2, "server"),
    ...at("client", [...CLIENT_POINTS, ...inTurn(CLIENT_POINTS, 4, round)]),
    ...times(3, "client:busy"),
    ...times(sharedSandboxes, "sandbox+shared"),
    ...times(32 - sharedSandboxes, "sandbox"),
    ...times(19, "supervisor"),
    ...times(18, "sqlite"),
    ...times(2, "locked-store"),
    ...(freezes ? at("freeze", frozenAt) : []),
    ...times(fullDisk ? 4 : 0, "full-disk"),
  ];
}

/** Shorter than the default, so that less of the campaign is spent waiting. */
export const HEARTBEAT_TIMEOUT_MS = 2000;
/** Longer than that and the first retry together, and than a workflow task's timeout. */
const FREEZE_MS = 6000;
/** A trap is given up once the sessions have taken this many steps past it, or none between two looks. */
const TRAP_PATIENCE_STEPS = 1000;
const TRAP_LOOK_MS = 120_000;
/** How long after taking an order each kind of child may be killed. */
const LATEST_STRIKE_MS = { sandbox: 0, sqlite: 4, supervisor: 120 };

/** Faults of different lanes overlap. */
export function laneOf(name) {
  const { target } = parseFault(name);
  return target === "client" || target in LATEST_STRIKE_MS ? target : "worker";
}

/** Counts work and not time, which a busy machine would use up before the point is reached. */
async function waitForHit(hit, sessions) {
  const first = await sessions.steps();
  for (let last = first; !(await Promise.race([hit, delay(TRAP_LOOK_MS, undefined, { ref: false })]));) {
    const now = await sessions.steps();
    if (now === last || now - first > TRAP_PATIENCE_STEPS) return;
    last = now;
  }
}

/** Arms the parts, and again one that another fault kills first. Gives the first `{ part, hit }`. */
async function trap(parts, fault, sessions) {
  await Promise.all(parts.map((part) => part.whenReady()));
  let settle;
  const settled = new Promise((resolve) => (settle = resolve));
  const traps = parts.map((part) => ({
    part,
    arm: () => part.send({ arm: fault }),
    hear: ({ hit }) => hit.point === fault.point && settle({ part, hit }),
  }));
  for (const { part, arm, hear } of traps) {
    part.on("hit", hear).on("ready", arm);
    arm();
  }
  await waitForHit(settled, sessions);
  for (const { part, arm } of traps) part.off("ready", arm).send({ disarm: fault });
  // It may have sprung while that order was on its way.
  const struck = await Promise.race([settled, delay(2000)]);
  for (const { part, hear } of traps) part.off("hit", hear);
  return struck;
}

function fill(path) {
  const file = openSync(path, "a");
  try {
    for (;;) writeSync(file, Buffer.alloc(1 << 20));
  } catch (error) {
    if (error.code !== "ENOSPC") throw error;
  } finally {
    closeSync(file);
  }
}

/** Takes the lock that every write needs, and gives the function that frees it. */
async function lockStore({ home, postgresUrl }) {
  if (!postgresUrl) {
    const db = new Sqlite(join(home, "store.db"), { timeout: 30_000 });
    db.exec("BEGIN IMMEDIATE");
    return () => db.close();
  }
  const { default: pg } = await import("pg");
  const client = new pg.Client(postgresUrl);
  await client.connect();
  await client.query("BEGIN; LOCK TABLE sessions, calls IN EXCLUSIVE MODE");
  return () => client.end();
}

/** Tries one fault, and gives its hit, if any. `meanwhile` is called with that as it strikes. */
export async function inflict(name, rig, sessions, random, meanwhile) {
  const { target, named, shared } = parseFault(name);
  const point = target in LATEST_STRIKE_MS ? target : (named ?? "busy");
  const signal = target === "freeze" ? "SIGSTOP" : "SIGKILL";
  const skip = point === "busy" && !shared ? random.int(0, 12) : 0;
  const afterMs = random.int(0, LATEST_STRIKE_MS[target] ?? 0);
  const lastsMs = random.int(1000, 7000);
  const fault = { point, signal, skip, afterMs, shared };
  const struck = await trap(target === "client" ? [rig.client] : rig.workers, fault, sessions);
  if (!struck) return undefined;
  const { part, hit } = struck;

  // A worker stops itself at a point. A SIGSTOP from here could come first, and leave its own for after the thaw.
  const stopsItself = target === "freeze" && point !== "busy";
  if (named && !stopsItself) part.signal(signal);
  if (target === "server") rig.server.signal(signal);
  if (target === "full-disk") {
    rig.isFull = true;
    fill(rig.ballast);
  }
  const unlock = target === "locked-store" && (await lockStore(rig));
  meanwhile(hit);

  if (target === "server") await rig.server.whenReady();
  if (target === "freeze") {
    await delay(FREEZE_MS);
    // Both may have reached the point at once.
    for (const worker of rig.workers) worker.signal("SIGCONT");
    part.emit("ready");
  }
  if (unlock) await delay(lastsMs).then(unlock);
  if (target === "full-disk") {
    // Whatever is freed meanwhile is taken again.
    for (const end = Date.now() + lastsMs; Date.now() < end; await delay(50)) fill(rig.ballast);
    rmSync(rig.ballast);
    rig.isFull = false;
  }
  return hit;
}
