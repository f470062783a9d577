// One round: a fresh server, store and workers; sessions that keep coming while the faults strike; then the audit.
import { randomBytes } from "node:crypto";
import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "../support/built-client.js";
import { isAlive, ps } from "../../dist/core/host/processes/identity.js";
import { audit } from "./audit.js";
import { SECRET } from "./calls.js";
import { HEARTBEAT_TIMEOUT_MS, inflict, isKill, laneOf, parseFault } from "./faults.js";
import { serveModel } from "./model.js";
import { randomFrom } from "./random.js";
import { atExit, mountSmallDisk, startScript, startServer } from "./rig.js";
import { serveShop } from "./services.js";
import { Sessions, within } from "./sessions.js";

const FOREIGN = /^(ANTHROPIC_|OPENAI_|OLLAMA_|TEMPORAL_|OTEL_|PERDURE_)/;
/** How many faults one lane may run ahead of another. */
const MAX_LEAD = 20;
const LEFTOVER_PATIENCE_MS = 20_000;

async function build(folder, plan, cleanUps) {
  const disk = join(folder, "disk");
  const unmount = plan.faults.includes("full-disk") ? mountSmallDisk(disk) : undefined;
  if (unmount) cleanUps.push(unmount);
  mkdirSync(disk, { recursive: true });
  const postgres = plan.postgres ? await (await import("../support/postgres.js")).startPostgres() : undefined;
  if (postgres) {
    atExit.add(postgres.stop);
    cleanUps.push(() => atExit.delete(postgres.stop) && postgres.stop());
  }
  const { server, address } = await startServer(folder);
  cleanUps.push(() => server.stop("SIGKILL"));

  const [home, ledger] = [join(disk, "home"), join(folder, "ledger")];
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !FOREIGN.test(name))),
    PERDURE_HOME: home,
    PERDURE_TASK_QUEUE: "crash",
    TEMPORAL_ADDRESS: address,
    CRASH_LEDGER: ledger,
    PERDURE_TEST_HEARTBEAT_TIMEOUT_MS: String(HEARTBEAT_TIMEOUT_MS),
    [SECRET.name]: SECRET.ofMachine,
    CRASH_SWITCHED_OFF: plan.switchedOff.join(),
    CRASH_SHARING: String(plan.callsBeforeSharing ?? ""),
    CRASH_WORKERS: String(plan.workers),
    ...(postgres && { PERDURE_STORE: postgres.url }),
    ...(plan.separateHomes && { PERDURE_ENCRYPTION_KEY: randomBytes(32).toString("base64") }),
  };
  // The workers' homes. Where they are separate, the clients' is a third.
  const homes = plan.separateHomes ? [`${home}0`, `${home}1`] : [home];
  const { close, ...shop } = await serveShop(folder, ledger);
  cleanUps.push(close);
  const ballast = unmount && join(disk, "ballast");
  return { disk, home, homes, ledger, world: { ledger, ...shop }, env, server, ballast, postgresUrl: postgres?.url };
}

/** False if the round broke off before its audit. */
export async function playRound(plan, tally) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "perdure-crash-")));
  const cleanUps = [];
  let [isClean, isAudited] = [true, false];
  const find = (kind, text) => {
    isClean = false;
    tally.find({ kind, text, folder });
  };
  try {
    const rig = await build(folder, plan, cleanUps);
    // The small disk goes with its mount.
    cleanUps.push(() => !isClean && rig.ballast && cpSync(rig.disk, `${rig.disk}-copy`, { recursive: true }));
    await play(rig, plan, { folder, cleanUps, tally, find });
    isAudited = true;
  } catch (error) {
    find("campaign", error.stack);
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  }
  if (isClean) rmSync(folder, { recursive: true, force: true });
  return isAudited;
}

async function play(rig, plan, { folder, cleanUps, tally, find }) {
  const scenarios = new Map();
  const operator = await connect({ env: rig.env });
  const { store } = operator.backend;
  const model = await serveModel({
    scenarios,
    store,
    onRepeat: (text) => find("reply", `asked again for ${text}`),
    onCrossing: () => tally.count("work", "model requests that crossed another worker's commit"),
  });
  cleanUps.push(() => operator.close(), model.close);
  Object.assign(rig.env, model.env);

  const workers = Array.from({ length: plan.workers }, (_, index) => {
    const env = { ...rig.env, PERDURE_HOME: rig.homes[index] ?? rig.home, CRASH_WORKER: String(index) };
    return startScript("worker", env, join(folder, `worker${index}.log`));
  });
  const parts = [...workers, startScript("client", rig.env, join(folder, "client.log"))];
  Object.assign(rig, { operator, store, workers, client: parts.at(-1) });
  cleanUps.push(() => Promise.all(parts.map((part) => part.stop("SIGKILL"))));
  const [children, continued] = [[], new Set()];
  for (const part of parts) {
    part.on("spawned", (child) => child.spawned && children.push(child));
    part.on("continued", (run) => continued.add(run.continued));
    part.on("died", (cause) => find("died", `a process ended by itself (${cause})`));
  }

  const sessions = new Sessions(rig, scenarios, plan);
  const [struck, lanes] = [[], new Map()];
  for (const [index, name] of plan.faults.entries()) {
    const random = randomFrom(plan.seed, "fault", index);
    const turn = Promise.all([lanes.get(laneOf(name)), struck[index - MAX_LEAD]]);
    struck.push(
      turn.then(() => strike(rig, sessions, name, random, tally)).catch((error) => find("campaign", error.stack)),
    );
    lanes.set(laneOf(name), struck.at(-1));
  }
  await Promise.all(struck);
  await sessions.drain(find);
  await sessions.probe(find);

  for (const { refused } of model.requests) if (refused) find("transcript", refused);
  for (const worker of workers) if (!(await worker.stop("SIGTERM"))) find("leftover", "a worker ignored SIGTERM");
  const leftovers = () => [
    ...children.filter(({ spawned }) => isAlive(spawned)).map(({ spawned, command }) => `${spawned.pid} ${command}`),
    ...ps("-A", "-ww", "-o", "pid=,args=")
      .split("\n")
      .filter((line) => line.includes(rig.ledger)),
  ];
  if (!(await within(LEFTOVER_PATIENCE_MS, () => leftovers().length === 0))) find("leftover", leftovers().join("\n"));

  for (const session of sessions.all) {
    const counts = await audit(rig, session, (kind, text) => find(kind, `${session.scenario.id}: ${text}`));
    for (const [group, named] of Object.entries(counts))
      for (const [name, count] of Object.entries(named)) tally.count(group, name, Number(count));
  }
  tally.count("work", "model requests", model.requests.length);
  tally.count("work", "continued as new", continued.size);
  tally.count(
    "rounds",
    `${plan.postgres ? "PostgreSQL" : "SQLite"}, workers: ${plan.workers}, homes: ${rig.homes.length}`,
  );
  tally.count("rounds", `calls before sharing: ${plan.callsBeforeSharing ?? "the default"}`);
}

async function strike(rig, sessions, name, random, tally) {
  if (name === "full-disk" && !rig.ballast) return tally.count("skipped", "full-disk (cannot mount a tmpfs)");
  const { target, shared } = parseFault(name);
  // The rarer a fault, the more often something races it.
  const action = random.weighted({
    none: shared || laneOf(name) === "worker" ? 7 : 60,
    cancel: 3,
    pause: 3,
    terminate: 1,
  });
  const meanwhile = ({ sharedIn }) => {
    // A cancel could settle the very call that a run without a safeguard is to show.
    if (rig.env.CRASH_SWITCHED_OFF || action === "none" || !sessions.intervene(action, random, sharedIn)) return;
    tally.count(action, target);
    if (sharedIn) tally.count("in a shared activity", action);
  };
  await sessions.waitForProgress();
  const hit = await inflict(name, rig, sessions, random, meanwhile);
  if (hit) tally.count(isKill(name) ? "kills" : "other faults", name);
  else tally.count("skipped", `${name} (not reached)`);
  if (hit?.sharedIn) tally.count("in a shared activity", isKill(name) ? `kill of ${target}` : target);
  // None is added while the disk is full.
  sessions.refill();
}
