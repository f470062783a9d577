// Generates sessions. Every call of a script has a label of its own, `@s3-7@`, by which the audit finds its effects.
import { randomFrom } from "./random.js";

export const LABEL = /@([\w-]+)@/;

/** `forbidden` is denied and `gated` has to ask. */
const POLICY = {
  allow: ["shell", "write_file", "edit_file", "move", "sql", "once", "keyed", "failing"],
  deny: ["forbidden"],
};

/** `witness` tells the outside what the script has seen so far, which no replay may change. */
const ledgerCall = (tool) => (tag, random) =>
  `${tool}({ label: "${tag}", ms: ${random.int(0, 40)}, witness: trace.join() })`;

const insert = (where) => (tag) =>
  `sql({ query: "CREATE TABLE IF NOT EXISTS effects (label); INSERT INTO effects VALUES (?)", params: ["${tag}"]${where} })`;

/** Each kind of call: how often it is chosen, its source, and the error that it is meant to end with. */
const CALLS = {
  once: { weight: 6, source: ledgerCall("once") },
  keyed: { weight: 3, source: ledgerCall("keyed") },
  approved: { weight: 2, source: ledgerCall("gated") },
  refused: { weight: 1, source: ledgerCall("gated"), error: "Denied" },
  forbidden: { weight: 1, source: ledgerCall("forbidden"), error: "Denied" },
  failing: { weight: 0, source: ledgerCall("failing"), error: "ToolError" },
  shell: {
    weight: 6,
    source: (tag, random, ledger) =>
      `shell({ command: 'sleep 0.0${random.int(0, 9)}; echo "shell ${tag}" >> "${ledger}"; sleep 0.0${random.int(0, 9)}; echo ran', check: true })`,
  },
  append: { weight: 3, source: (tag) => `write_file({ path: "appended", content: "${tag}\\n", append: true })` },
  edit: { weight: 3, source: (tag) => `edit_file({ path: "edited", old_string: "END", new_string: "${tag}\\nEND" })` },
  move: { weight: 1, source: (tag) => `move({ from: "in/${tag}", to: "out/${tag}" })` },
  sql: { weight: 3, source: insert("") },
  sqlFile: { weight: 2, source: insert(', db_path: "effects.db"') },
  read: { weight: 2, source: (tag) => `read_file({ path: "in/${tag}" })` },
  question: { weight: 1, source: (tag) => `ask_user({ question: "${tag}" })` },
  subagent: { weight: 1, source: (tag) => `subagent({ prompt: "${tag}" })` },
  timer: { weight: 2, source: (_, random) => `sleep(${random.int(1, 400)})` },
};
const WEIGHTS = Object.fromEntries(Object.entries(CALLS).map(([kind, { weight }]) => [kind, weight]));

/** Kinds that an amend reuses whatever comes before them. */
const REUSED = ["once", "keyed", "approved", "refused", "shell", "sql", "question", "timer"];
export const BUG = "The intended bug";

export const intendedError = (kind) => CALLS[kind].error;

const OPENING = `
const trace: string[] = [String(Math.random())];
const racers: Promise<unknown>[] = [];
async function must(label: string, call: Promise<unknown>) {
  try {
    await call;
    trace.push(label + "=ok", String(Date.now() % 1000));
  } catch (error: any) {
    trace.push(label + "=" + error.name);
    throw error;
  }
}
const may = (label: string, call: Promise<unknown>) => must(label, call).catch(() => {});
async function race(runs: Promise<void>[]) {
  racers.push(...runs);
  trace.push("won" + (await Promise.race(runs.map((run, index) => run.then(() => index)))));
}`;

const CLOSING = `
while (racers.length > 0) await racers.pop();
return "TRACE " + trace.join() + " END";`;

/**
 * A session as `{ id, own, scripts, calls, subagents, settings }`. With `own` the scripts are the user's; otherwise
 * the model writes each of `scripts` in turn. `subagents` holds the script that each subagent's model writes.
 */
export function scenario(seed, id, ledger) {
  const random = randomFrom(seed, id);
  const calls = [];
  const subagents = {};

  function callOf(kind, inSubagent, wrapper = "may") {
    const label = `${id}-${calls.length}`;
    calls.push({ label, kind, inSubagent });
    if (kind === "subagent") subagents[label] = script(2, true);
    return `await ${wrapper}("${label}", ${CALLS[kind].source(`@${label}@`, random, ledger)});`;
  }

  /** A script with a bug halfway, and its amend. That adds a call at the top, so it has to walk before it acts. */
  function buggyScriptAndFix() {
    // A witness would hold the call at the top, and so differ between the two.
    const call = (kinds) => callOf(random.pick(kinds), false).replace("trace.join()", '""');
    const part = (kinds) => {
      const [first, ...others] = Array.from({ length: random.int(2, 4) }, () => call(kinds));
      return `${first}\nawait Promise.all([${others.map((other) => `(async () => { ${other} })()`)}]);`;
    };
    const [top, before, after] = [call(["once"]), part(REUSED), part([...REUSED, "append", "edit"])];
    return [
      [OPENING, before, `if (trace.length > 0) throw new Error("${BUG}");`, after, CLOSING].join("\n"),
      ["// @amend", OPENING, top, before, after, CLOSING].join("\n"),
    ];
  }

  function script(size, inSubagent) {
    const call = (kind, wrapper) => callOf(kind, inSubagent, wrapper);
    function block(budget) {
      if (budget === 1) {
        const kind = random.weighted(WEIGHTS);
        return call(kind === "subagent" && inSubagent ? "once" : kind);
      }
      const first = random.int(1, budget - 1);
      const [a, b] = [block(first), block(budget - first)];
      const both = `[(async () => {\n${a}\n})(), (async () => {\n${b}\n})()]`;
      const shape = random.weighted({ sequence: 4, all: 3, race: 2, catch: 1 });
      if (shape === "all") return `await Promise.all(${both});`;
      if (shape === "race") return `await race(${both});`;
      if (shape === "catch") return `try {\n${a}\n${call("failing", "must")}\n} catch {\n${b}\n}`;
      return `${a}\n${b}`;
    }
    // Too large for one of Temporal's payloads.
    const large = random.chance(0.03) ? 'await store("large", "x".repeat(2_500_000));' : "";
    return [OPENING, large, block(size), CLOSING].join("\n");
  }

  const own = random.chance(0.25);
  const sizes = Array.from({ length: own ? 1 : random.int(1, 3) }, () => random.int(3, 10));
  const faults = random.chance(0.15) ? { inject_faults: { rate: 0.2, seed: random.int(0, 1000) } } : {};
  const settings = { policy: POLICY, snapshots: random.chance(0.25), ...faults };
  const scripts = random.chance(0.25) ? buggyScriptAndFix() : sizes.map((size) => script(size, false));
  return { id, own, scripts, calls, subagents, settings };
}
