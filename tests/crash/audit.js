// Holds what Perdure recorded about a session against what really happened.
import { readdirSync } from "node:fs";
import { effectsOf } from "./ledger.js";
import { BUG, intendedError, LABEL } from "./scenario.js";

const WITHOUT_EFFECT = new Set(["read", "question", "subagent", "timer", "refused", "forbidden"]);
/** Calls that are their own lock, so that no attempt can act after a cancel. */
const FENCED = new Set(["shell", "append", "edit", "move", "sql", "sqlFile"]);
/** Calls that an interruption may leave uncertain: `unknown` tools, appends, and those whose own process is killed. */
const MAY_BE_UNKNOWN = new Set(["append", "once", "approved", "failing", "shell", "sql", "sqlFile"]);
const DISK_FULL = /ENOSPC|SQLITE_(FULL|IOERR|CANTOPEN)|no space|disk is full/i;

async function readLog(store, id, find) {
  const results = new Map();
  const traces = [];
  let hasHitBug = false;
  const sessions = [{ id }, ...(await store.sessions.subagentsOf(id))];
  for (const session of sessions) {
    const [calls, ended] = [new Map(), new Set()];
    let seq = 0;
    for await (const event of store.events.read(session.id)) {
      if (event.seq !== ++seq) find("record", `the log of ${session.id} has a gap at ${seq}`);
      if (event.type === "tool_call") {
        if (calls.has(event.id)) find("record", `${event.id} started twice`);
        calls.set(event.id, event);
      }
      if (event.type !== "tool_result") continue;
      const call = calls.get(event.id);
      if (!call || ended.has(event.id)) find("record", `${event.id} has a result too many`);
      ended.add(event.id);
      if (event.reused) continue;
      if (event.name === "sleep" && event.durationMs < call.arguments.ms) find("record", "a timer came early");
      const label = LABEL.exec(JSON.stringify(call?.arguments ?? ""))?.[1];
      // An amend makes a call again that failed, and the count of its effects shows whether that was right.
      const isRetried = hasHitBug && results.get(label)?.ok === false;
      if (label && results.has(label) && !isRetried) find("repeated", `${label} was called under two ids`);
      if (label) results.set(label, event);
      const trace = !event.parent && /TRACE (.*) END/.exec(event.preview)?.[1];
      if (trace) traces.push(trace);
      else if (event.error?.message === BUG) hasHitBug = true;
      else if (!event.parent && event.error?.name !== "Cancelled") find("script", event.preview);
    }
  }
  return { results, traces };
}

/** The least and the most effects that a call with this result may have had. Undefined if it is not to end so. */
function boundsOf(kind, result, { cancelled, fullDisk }) {
  const due = WITHOUT_EFFECT.has(kind) ? 0 : 1;
  if (!result) return cancelled ? [0, 0] : undefined;
  const { error } = result;
  if (error?.name === intendedError(kind)) return [due, due];
  if (error?.name === "OutcomeUnknown" && MAY_BE_UNKNOWN.has(kind)) return [0, 1];
  if (error?.name === "Interrupted" && cancelled) return [0, due];
  if (error?.name === "Cancelled" && cancelled) return [0, 0];
  if (error && fullDisk && DISK_FULL.test(`${error.code} ${error.message}`)) return [0, 0];
  // A command that three supervisors in a row did not live to start.
  return error?.name === "TransientError" && kind === "shell" ? [0, 0] : undefined;
}

/** Reports each broken promise through `find(kind, text)`, and gives the session's counts. */
export async function audit(rig, { scenario, workspace, ending, intervention, effectsAtEnd }, find) {
  const { id, calls } = scenario;
  const cancelled = intervention === "cancel";
  const effects = effectsOf(rig, id, workspace);
  const { results, traces } = await readLog(rig.store, id, find);
  const countOf = (list, label) => list.filter((effect) => effect.label === label).length;
  let unknown = 0;

  if (ending && ending.state !== "completed" && !(cancelled && ending.state === "cancelled"))
    find("script", `the turn ended as ${ending.state}: ${ending.error?.message}`);

  for (const { label, kind, inSubagent } of calls) {
    const result = results.get(label);
    const count = countOf(effects, label);
    const status = result && (result.error?.name ?? "ok");
    const about = `${label} (${kind}, call ${result?.id}) ended as ${status} and had ${count} effects`;
    if (count > 1) find("repeated", about);
    // Timers carry no label, and what a wedged session has not done yet is not lost.
    if (kind === "timer" || count > 1 || !ending) continue;

    const bounds = boundsOf(kind, result, { cancelled, fullDisk: rig.ballast !== undefined });
    if (!bounds) find(result ? "outcome" : "lost", `${about}: ${result?.error?.message}`);
    else if (count < bounds[0]) find("lost", about);
    else if (count > bounds[1]) find("outcome", `${about}: ${result?.error?.message}`);
    if (status === "OutcomeUnknown") unknown++;
    // A worker that froze in the very act of appending can still write, and the call's outcome says so.
    const fenced = FENCED.has(kind) && !(kind === "append" && status === "OutcomeUnknown");
    // A subagent is cancelled a moment after its caller.
    if (fenced && !inSubagent && effectsAtEnd && count > countOf(effectsAtEnd, label))
      find("outcome", `${about}, after its turn had ended`);

    const trace = traces.find((text) => text.includes(`,${label}=`));
    if (!trace && !cancelled) find("lost", `no script returned with ${label}`);
    if (trace && !`${trace},`.includes(`,${label}=${status},`)) find("record", `${about}, but its script saw ${trace}`);
    const witness = effects.find((effect) => effect.label === label)?.witness;
    if (trace && witness && !trace.startsWith(witness)) find("record", `${label} acted on ${witness}, not on ${trace}`);
  }

  const litter = readdirSync(workspace, { recursive: true }).filter((name) => name.includes(".perdure-tmp"));
  if (litter.length > 0 && ending) find("leftover", `files stay in the workspace: ${litter}`);
  return { calls: results.size, effects: effects.length, unknown };
}
