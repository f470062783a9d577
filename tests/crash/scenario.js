// Generates sessions.
import { answerFor, CALLS, SECRET, SEEN } from "./calls.js";
import { LANGUAGES } from "./languages.js";
import { randomFrom } from "./random.js";

/** Where workers keep their default, a script's calls share activities only from this one on. */
export const DEFAULT_CALLS_BEFORE_SHARING = 100;
/** In such a round, one session in so many has a script that gets there. */
const LONG_SCRIPT_EVERY = 20;
const KINDS = Object.keys(CALLS);
const TOOLS = [...new Set(KINDS.map((kind) => CALLS[kind].tool))];

/** What sets a session apart, besides its calls. Some go by its number, so that even a short round has them. */
function traitsOf(random, number, { callsBeforeSharing, separateHomes }) {
  const isLong = callsBeforeSharing === undefined && number % LONG_SCRIPT_EVERY === 1;
  const isBatch = isLong || (callsBeforeSharing !== undefined && number % 4 === 1);
  return {
    batchSize: isBatch
      ? (isLong ? DEFAULT_CALLS_BEFORE_SHARING : 0) + random.int(isLong ? 40 : 10, isLong ? 80 : 30)
      : 0,
    language: number % 5 === 3 ? "python" : "typescript",
    user: number % 3 === 2 ? undefined : `user-${random.int(1, 3)}`,
    own: random.chance(0.25),
    hasBug: !isLong && random.chance(0.25),
    byPlan: random.chance(isBatch ? 0.6 : 0.3),
    isPortable: random.chance(separateHomes ? 0.4 : 0.1),
  };
}

/** `forbidden` is denied, and `gated` has to ask. */
function settingsOf(random, { language, user, isPortable }, calls, { origin, apiDocument }) {
  const uses = (prefix) => calls.some(({ kind }) => CALLS[kind].tool.startsWith(prefix));
  const allowed = TOOLS.filter((tool) => !["gated", "forbidden", "web_fetch"].includes(tool));
  const secret = `\${${SECRET.name}}`;
  const headers = { Authorization: `Bearer ${secret}` };
  return {
    language,
    policy: { allow: [...allowed, `web_fetch(${new URL(origin).host})`], deny: ["forbidden"] },
    snapshots: !isPortable && random.chance(0.25),
    ...(user && { tools: TOOLS.filter((tool) => !tool.includes(".")) }),
    ...(uses("mcp.") && { mcp_servers: { shop: { url: `${origin}/mcp`, bearer_token: secret } } }),
    ...(uses("api.") && { openapi: { shop: { spec: apiDocument, base_url: origin, headers } } }),
    ...(random.chance(0.15) && { inject_faults: { rate: 0.2, seed: random.int(0, 1000) } }),
  };
}

/**
 * The round's session of this `number`. With `own` its scripts are the user's; otherwise the model writes each of
 * `scripts` in turn. `subagents` holds the script that each subagent's model writes. `events` are to be sent to it.
 */
export function scenario(plan, number, world) {
  // Ids of one length, since a unique prefix of an id also names its session.
  const id = `s${String(number).padStart(4, "0")}`;
  const random = randomFrom(plan.seed, id);
  const traits = traitsOf(random, number, plan);
  const { batchSize, hasBug, byPlan, isPortable } = traits;
  const write = LANGUAGES[traits.language]();
  const calls = [];
  const subagents = {};

  function choose(weight, isFit = () => true) {
    const fit = KINDS.filter((kind) => !(isPortable && CALLS[kind].local) && isFit(kind));
    return random.weighted(Object.fromEntries(fit.map((kind) => [kind, CALLS[kind][weight] ?? 0])));
  }

  function call(kind, { inSubagent = false, wrapper = "may", ms = random.int(0, 40), isFirm } = {}) {
    const label = `${id}-${calls.length}`;
    calls.push({ label, kind, inSubagent });
    if (kind === "subagent") subagents[label] = write.script([mixed(2, true)]);
    // A plan covers only calls whose arguments it knows, and an amend sees other things than the script that it fixes.
    const isForPlan = isFirm || kind === "struck" || (byPlan && CALLS[kind].tool === "gated" && random.chance(0.9));
    const witness = hasBug || isForPlan ? "" : SEEN;
    return write.call(
      wrapper,
      label,
      CALLS[kind].tool,
      CALLS[kind].args({ tag: `@${label}@`, ms, witness, random, ...world }),
    );
  }

  function mixed(size, inSubagent) {
    const isFit = (kind) => !(inSubagent && kind === "subagent");
    if (size === 1) return call(choose("weight", isFit), { inSubagent });
    const first = random.int(1, size - 1);
    const [a, b] = [mixed(first, inSubagent), mixed(size - first, inSubagent)];
    const shape = random.weighted({ sequence: 4, all: 3, race: 2, attempt: 1 });
    if (shape === "attempt") return write.attempt(`${a}\n${call("failing", { inSubagent, wrapper: "must" })}`, b);
    return shape === "sequence" ? `${a}\n${b}` : write[shape]([a, b]);
  }

  /** Quick calls, in runs that go in sequence, through a pool or all at once. */
  function batch(size, isFit = () => true) {
    const isInBatch = (kind) => isFit(kind) && (byPlan || !["approved", "refused", "struck"].includes(kind));
    const runs = [];
    for (let left = size; left > 0;) {
      const length = Math.min(left, random.int(5, 25));
      const blocks = Array.from({ length }, () => call(choose("inBatch", isInBatch), { ms: random.int(0, 2) }));
      const shape = random.pick(["sequence", "pool", "all"]);
      runs.push(shape === "sequence" ? blocks.join("\n") : write[shape](blocks));
      left -= length;
    }
    return runs.join("\n");
  }

  /** A script with a bug halfway, and its amend. That adds a call at the top, so it has to walk before it acts. */
  function buggyScriptAndFix() {
    const part = (isFit) => {
      if (batchSize > 0) return batch(batchSize >> 1, isFit);
      const [first, ...others] = Array.from({ length: random.int(2, 4) }, () => call(choose("weight", isFit)));
      return `${first}\n${write.all(others)}`;
    };
    const top = call("once");
    // With no effect before the bug, there would be nothing to amend.
    const before = `${call("once")}\n${part((kind) => CALLS[kind].reused)}`;
    const after = part((kind) => CALLS[kind].reused || kind === "append" || kind === "edit");
    return [write.script([before, write.bug, after]), write.script([top, before, after], true)];
  }

  function script() {
    // Too large for one of Temporal's payloads.
    const large = random.chance(0.03) ? [write.large] : [];
    // The first call asks, so the plan is answered before any call that is to be struck out is made.
    const planned = byPlan ? [call("approved", { isFirm: true }), call("struck")] : [];
    return write.script([...large, ...planned, batchSize > 0 ? batch(batchSize) : mixed(random.int(3, 9), false)]);
  }

  const length = traits.own || batchSize > 0 ? 1 : random.int(1, 2);
  const scripts = hasBug ? buggyScriptAndFix() : Array.from({ length }, script);
  const waits = calls.filter(({ kind }) => kind === "event").length;
  // One more than is waited for, which must stay in the store.
  const events = Array.from({ length: waits && waits + 1 }, (_, index) => answerFor(`event-${index}`));
  const secret = traits.user ? `secret-of-${id}` : SECRET.ofMachine;
  return {
    id,
    ...traits,
    secret,
    scripts,
    calls,
    subagents,
    events,
    settings: settingsOf(random, traits, calls, world),
  };
}
