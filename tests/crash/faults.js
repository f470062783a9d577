// Each fault is named `target` or `target:point`. It counts only if it hits work in flight.
import { closeSync, openSync, rmSync, writeSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import Sqlite from "better-sqlite3";

const WORKER_POINTS = [
  ["before-claim", "after-claim", "mid-effect", "after-effect", "after-result"],
  ["before-commit", "mid-commit", "after-commit", "mid-stream", "before-continue", "after-continue"],
].flat();
const CLIENT_POINTS = ["before-input", "after-input", "after-decision", "after-signal"];
const at = (target, points) => points.map((point) => `${target}:${point}`);
const times = (count, name) => Array(count).fill(name);

/** One round's kills. Those that are cheap to recover from come more often. */
export const KILLS = [
  ...at("worker", WORKER_POINTS),
  ...times(5, "worker:busy"),
  ...times(2, "server"),
  ...at("client", [...CLIENT_POINTS, ...CLIENT_POINTS]),
  ...times(4, "client:busy"),
  ...times(32, "sandbox"),
  ...times(20, "supervisor"),
  ...times(18, "sqlite"),
];
export const FREEZES = at("freeze", [...WORKER_POINTS, "busy"]);

export const isKill = (name) => KILLS.includes(name);

/** Longer than the heartbeat timeout and the first retry together. */
const FREEZE_MS = 8000;
/** A trap is given up once the sessions have taken this many steps past it, or none between two looks. */
const TRAP_PATIENCE_STEPS = 1000;
const TRAP_LOOK_MS = 120_000;
/** How long after taking an order each kind of child may be killed. */
const LATEST_STRIKE_MS = { sandbox: 0, sqlite: 4, supervisor: 120 };

/** Faults of different lanes overlap. */
export function laneOf(name) {
  const [target] = name.split(":");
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

/** Arms the parts, and again one that another fault kills first. Gives the part whose trap was the first to hit. */
async function trap(parts, fault, sessions) {
  await Promise.all(parts.map((part) => part.whenReady()));
  let settle;
  const settled = new Promise((resolve) => (settle = resolve));
  const traps = parts.map((part) => ({
    part,
    arm: () => part.send({ arm: fault }),
    hear: ({ hit }) => hit.point === fault.point && settle(part),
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

/** Tries one fault, and tells whether it hit. `meanwhile` is called as it does. */
export async function inflict(name, rig, sessions, random, meanwhile) {
  const [target, named] = name.split(":");
  const point = target in LATEST_STRIKE_MS ? target : (named ?? "busy");
  const signal = target === "freeze" ? "SIGSTOP" : "SIGKILL";
  const skip = point === "busy" ? random.int(0, 12) : 0;
  const afterMs = random.int(0, LATEST_STRIKE_MS[target] ?? 0);
  const lastsMs = random.int(1000, 7000);
  const part = await trap(target === "client" ? [rig.client] : rig.workers, { point, signal, skip, afterMs }, sessions);
  if (!part) return false;

  // A worker stops itself at a point. A SIGSTOP from here could come first, and leave its own for after the thaw.
  const stopsItself = target === "freeze" && point !== "busy";
  if (named && !stopsItself) part.signal(signal);
  if (target === "server") rig.server.signal(signal);
  if (target === "full-disk") {
    rig.isFull = true;
    fill(rig.ballast);
  }
  const unlock = target === "locked-store" && (await lockStore(rig));
  meanwhile();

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
  return true;
}
