// Holds what Perdure recorded about a session against what really happened.
import { readdirSync } from "node:fs";
import { answerFor, CALLS, LABEL } from "./calls.js";
import { BUG } from "./languages.js";
import { effectsOf } from "./ledger.js";
import { DEFAULT_CALLS_BEFORE_SHARING } from "./scenario.js";

const DISK_FULL = /ENOSPC|SQLITE_(FULL|IOERR|CANTOPEN)|no space|disk is full/i;
const EVENT = /got:event-\d+/g;

async function readLog(store, id, find) {
  const log = { results: new Map(), traces: [], taken: [], byPlan: [], reused: 0 };
  let hasHitBug = false;
  const sessions = [{ id }, ...(await store.sessions.subagentsOf(id))];
  for (const session of sessions) {
    const [calls, ended] = [new Map(), new Set()];
    let seq = 0;
    for await (const event of store.events.read(session.id)) {
      if (event.seq !== ++seq) find("record", `the log of ${session.id} has a gap at ${seq}`);
      if (event.type === "decision" && event.plan) log.byPlan.push(event);
      if (event.type === "tool_call") {
        if (calls.has(event.id)) find("record", `${event.id} started twice`);
        calls.set(event.id, event);
      }
      if (event.type !== "tool_result") continue;
      const call = calls.get(event.id);
      if (!call || ended.has(event.id)) find("record", `${event.id} has a result too many`);
      ended.add(event.id);
      if (event.reused) {
        log.reused++;
        continue;
      }
      if (event.name === "sleep" && event.ok && event.durationMs < call.arguments.ms)
        find("record", "a timer came early");
      if (event.name === "wait_for_event") log.taken.push(...(event.preview.match(EVENT) ?? []));
      const label = LABEL.exec(JSON.stringify(call?.arguments ?? ""))?.[1];
      // An amend makes a call again that failed, and the count of its effects shows whether that was right.
      const isRetried = hasHitBug && log.results.get(label)?.ok === false;
      if (label && log.results.has(label) && !isRetried) find("repeated", `${label} was called under two ids`);
      if (label) log.results.set(label, event);
      const trace = !event.parent && /TRACE (.*) END/.exec(event.preview)?.[1];
      if (trace) log.traces.push(trace);
      else if (event.error?.message === BUG) hasHitBug = true;
      else if (!event.parent && event.error?.name !== "Cancelled") find("script", event.preview);
    }
  }
  return log;
}

/** A cancel that reached a worker of another home could not stop the call, and its outcome says so. */
const wasOutOfReach = (result) => result?.error?.message.includes("its files are with another worker");

/** The least and the most effects that a call with this result may have had. Undefined if it is not to end so. */
function boundsOf(kind, result, { cancelled, fullDisk, separateHomes }) {
  const { effect, error: intended } = CALLS[kind];
  const due = effect ? 1 : 0;
  if (!result) return cancelled ? [0, 0] : undefined;
  const { error } = result;
  if (error?.name === intended) return [due, due];
  const mayBeUnknown = effect === "unknown" || (cancelled && separateHomes && wasOutOfReach(result));
  if (error?.name === "OutcomeUnknown" && mayBeUnknown) return [0, 1];
  if (error?.name === "Interrupted" && cancelled) return [0, due];
  if (error?.name === "Cancelled" && cancelled) return [0, 0];
  if (error && fullDisk && DISK_FULL.test(`${error.code} ${error.message}`)) return [0, 0];
  // A command that three supervisors in a row did not live to start.
  return error?.name === "TransientError" && kind === "shell" ? [0, 0] : undefined;
}

/** Nothing was repeated or lost, and each script saw what the log says. */
function auditOutcomes(rig, { scenario, ending, intervention, effectsAtEnd }, effects, { results, traces }, find) {
  const cancelled = intervention === "cancel";
  const circumstances = { cancelled, fullDisk: rig.ballast !== undefined, separateHomes: rig.homes.length > 1 };
  const countOf = (list, label) => list.filter((effect) => effect.label === label).length;
  if (ending && ending.state !== "completed" && !(cancelled && ending.state === "cancelled"))
    find("script", `the turn ended as ${ending.state}: ${ending.error?.message}`);

  for (const { label, kind, inSubagent } of scenario.calls) {
    const result = results.get(label);
    const count = countOf(effects, label);
    const status = result && (result.error?.name ?? "ok");
    const about = `${label} (${kind}, call ${result?.id}) ended as ${status} and had ${count} effects`;
    if (count > 1) find("repeated", about);
    // Timers and waits carry no label, and what a wedged session has not done yet is not lost.
    if (kind === "timer" || kind === "event" || count > 1 || !ending) continue;

    const bounds = boundsOf(kind, result, circumstances);
    if (!bounds) find(result ? "outcome" : "lost", `${about}: ${result?.error?.message}`);
    else if (count < bounds[0]) find("lost", about);
    else if (count > bounds[1]) find("outcome", `${about}: ${result?.error?.message}`);
    // A worker that froze in the very act of appending can still write, and the call's outcome says so.
    const mayActLate = status === "OutcomeUnknown" && (kind === "append" || wasOutOfReach(result));
    // A subagent is cancelled a moment after its caller.
    if (CALLS[kind].fenced && !mayActLate && !inSubagent && effectsAtEnd && count > countOf(effectsAtEnd, label))
      find("outcome", `${about}, after its turn had ended`);

    const trace = traces.find((text) => text.includes(`,${label}=`));
    if (!trace && !cancelled) find("lost", `no script returned with ${label}`);
    const seen = `,${label}=${status},${status === "ok" && CALLS[kind].echoes ? `${answerFor(label)},` : ""}`;
    if (trace && !`${trace},`.includes(seen)) find("record", `${about}, but its script saw ${trace}`);
    const witness = effects.find((effect) => effect.label === label)?.witness;
    if (trace && witness && !trace.startsWith(witness)) find("record", `${label} acted on ${witness}, not on ${trace}`);
  }
}

/** Each effect had the approval that it needed, and was made as its session's user. */
function auditRights({ calls, user = null, secret }, effects, find) {
  for (const effect of effects) {
    const { label } = effect;
    const { kind } = calls.find((call) => call.label === label);
    const { tool, error } = CALLS[kind];
    if (error === "Denied" || (tool === "gated" && !effect.wasApproved))
      find("unapproved", `${label} (${kind}) acted, and nobody had approved it`);
    if ("user" in effect && effect.user !== user) find("user", `${label} acted as ${effect.user}, not as ${user}`);
    // `web_fetch` sends none.
    const due = kind === "post" ? null : secret;
    if ("secret" in effect && effect.secret !== due)
      find("user", `${label} acted with ${effect.secret}, not with ${due}`);
  }
}

/** Each outside event went to one wait, or is still in the store. */
async function auditEvents({ emitted }, { id, events }, { taken, traces }, find) {
  const kept = await Promise.all((await emitted.untaken(id)).map((event) => emitted.read(id, event.id)));
  const seen = traces.flatMap((trace) => trace.match(EVENT) ?? []);
  for (const event of events) {
    const [takes, stays, sights] = [taken, kept, seen].map((list) => list.filter((other) => other === event).length);
    const about = `${event} was taken ${takes} times, seen ${sights} times, and is in the store ${stays} times`;
    if (takes + stays !== 1 || sights > takes) find(takes + stays === 0 ? "lost" : "repeated", about);
  }
}

function countsOf(scenario, effects, { results, taken, byPlan, reused }, separateHomes) {
  const made = scenario.calls.filter(({ label }) => results.has(label));
  const callsOf = (...kinds) => made.filter(({ kind }) => kinds.includes(kind)).length;
  const isPython = scenario.language === "python";
  const workers = new Set(effects.flatMap(({ worker }) => worker ?? []));
  return {
    work: { sessions: 1, calls: results.size, effects: effects.length },
    sessions: {
      "in Python": isPython,
      "with a user and a secret": scenario.user !== undefined,
      amended: reused > 0,
      "that had a plan approved": byPlan.length > 0,
      "that took outside events": taken.length > 0,
      "of one script with over 100 calls": scenario.batchSize > 0 && results.size > DEFAULT_CALLS_BEFORE_SHARING,
      "on workers with separate homes": separateHomes,
      "that acted from both of two homes": separateHomes && workers.size > 1,
    },
    calls: {
      "that ended as OutcomeUnknown": [...results.values()].filter(({ error }) => error?.name === "OutcomeUnknown")
        .length,
      "that shared an activity": effects.filter(({ shared }) => shared).length,
      "from Python": isPython ? results.size : 0,
      "over MCP": callsOf("mcp"),
      "over HTTP": callsOf("post", "api", "apiKeyed"),
      "reused by an amend": reused,
      "approved by a plan": byPlan.filter(({ approved }) => approved).length,
      "struck out of a plan": byPlan.filter(({ approved }) => !approved).length,
      "that took an outside event": taken.length,
      "that showed a user's secret": scenario.user ? effects.filter(({ secret }) => secret).length : 0,
    },
  };
}

/** Reports each broken promise through `find(kind, text)`, and gives the session's counts by group and name. */
export async function audit(rig, session, find) {
  const { scenario, workspace, ending } = session;
  const effects = effectsOf(rig, scenario.id, workspace);
  const log = await readLog(rig.store, scenario.id, find);
  auditOutcomes(rig, session, effects, log, find);
  auditRights(scenario, effects, find);
  if (ending) await auditEvents(rig.store, scenario, log, find);

  if (new Set(effects.flatMap(({ home }) => home ?? [])).size > 1)
    find("lost", "its database is split between two homes");
  const litter = readdirSync(workspace, { recursive: true }).filter((name) => name.includes(".perdure-tmp"));
  if (litter.length > 0 && ending) find("leftover", `files stay in the workspace: ${litter}`);
  return countsOf(scenario, effects, log, rig.homes.length > 1);
}
