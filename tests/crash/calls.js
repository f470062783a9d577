// The kinds of call that generated scripts make. Each call has a label of its own, `@s0003-7@`, by which the audit finds
// its effects.

export const LABEL = /@([\w-]+)@/;
/** In place of an argument: all that the script has seen so far, which no replay may change. */
export const SEEN = Symbol("seen");
/** The variable that holds a user's secret, and what it is for a session that has no user. */
export const SECRET = { name: "CRASH_TOKEN", ofMachine: "the-machines-own" };

const entry = ({ tag, ms, witness }) => ({ label: tag, ms, witness });
const insert = ({ tag }) => ({
  query: "CREATE TABLE IF NOT EXISTS effects (label); INSERT INTO effects VALUES (?)",
  params: [tag],
});

function command({ tag, random, ledger }) {
  const pause = () => `sleep 0.0${random.int(0, 9)}`;
  const write = `printf '{"label":"${tag}","secret":"%s"}\\n' "$${SECRET.name}" >> "${ledger}"`;
  return { command: [pause(), write, pause(), "echo ran"].join("; "), check: true };
}

/**
 * - `weight`, `inBatch`: how often it is chosen in an ordinary script, and in a batch of quick calls
 * - `error`: the error that it is meant to end with
 * - `effect`: `unknown` if an interruption may leave it uncertain, `certain` if not. Without it, it must have none.
 * - `fenced`: it is its own lock, so that no attempt can act after a cancel
 * - `local`: it ties its session to one worker's files
 * - `echoes`: its result names its label
 * - `reused`: an amend reuses it whatever comes before it
 */
export const CALLS = {
  once: { weight: 5, inBatch: 16, tool: "once", args: entry, effect: "unknown", echoes: true, reused: true },
  keyed: { weight: 2, inBatch: 6, tool: "keyed", args: entry, effect: "certain", echoes: true, reused: true },
  slow: { inBatch: 1, tool: "once", args: (call) => entry({ ...call, ms: 400 }), effect: "unknown", echoes: true },
  approved: { weight: 2, inBatch: 8, tool: "gated", args: entry, effect: "unknown", echoes: true, reused: true },
  refused: { weight: 1, inBatch: 1, tool: "gated", args: entry, error: "Denied", reused: true },
  // Policy allows it, and the person strikes it out of a plan.
  struck: { inBatch: 1, tool: "once", args: entry, error: "Denied" },
  forbidden: { weight: 1, tool: "forbidden", args: entry, error: "Denied" },
  failing: { inBatch: 1, tool: "failing", args: entry, effect: "unknown", error: "ToolError" },
  mcp: { weight: 3, inBatch: 3, tool: "mcp.shop.act", args: entry, effect: "unknown", echoes: true, reused: true },
  post: {
    weight: 1,
    inBatch: 1,
    tool: "web_fetch",
    args: (call) => ({ url: `${call.origin}/act`, method: "POST", body: entry(call) }),
    effect: "unknown",
    reused: true,
  },
  api: {
    weight: 1,
    inBatch: 1,
    tool: "api.shop.act",
    args: (call) => ({ body: entry(call) }),
    effect: "unknown",
    echoes: true,
    reused: true,
  },
  apiKeyed: {
    weight: 1,
    inBatch: 1,
    tool: "api.shop.keyed",
    args: (call) => ({ body: entry(call) }),
    effect: "certain",
    echoes: true,
    reused: true,
  },
  shell: {
    weight: 7,
    inBatch: 1,
    tool: "shell",
    args: command,
    effect: "unknown",
    fenced: true,
    local: true,
    reused: true,
  },
  append: {
    weight: 2,
    inBatch: 3,
    tool: "write_file",
    args: ({ tag }) => ({ path: "appended", content: `${tag}\n`, append: true }),
    effect: "unknown",
    fenced: true,
    local: true,
  },
  edit: {
    weight: 2,
    inBatch: 2,
    tool: "edit_file",
    args: ({ tag }) => ({ path: "edited", old_string: "END", new_string: `${tag}\nEND` }),
    effect: "certain",
    fenced: true,
    local: true,
  },
  move: {
    weight: 1,
    tool: "move",
    args: ({ tag }) => ({ from: `in/${tag}`, to: `out/${tag}` }),
    effect: "certain",
    fenced: true,
    local: true,
  },
  sql: { weight: 3, inBatch: 2, tool: "sql", args: insert, effect: "unknown", fenced: true, local: true, reused: true },
  sqlFile: {
    weight: 2,
    tool: "sql",
    args: (call) => ({ ...insert(call), db_path: "effects.db" }),
    effect: "unknown",
    fenced: true,
    local: true,
  },
  read: { weight: 2, inBatch: 1, tool: "read_file", args: ({ tag }) => ({ path: `in/${tag}` }), local: true },
  question: { weight: 1, tool: "ask_user", args: ({ tag }) => ({ question: tag }), reused: true },
  subagent: { weight: 1, tool: "subagent", args: ({ tag }) => ({ prompt: tag }) },
  // These two carry no label.
  timer: { weight: 2, tool: "sleep", args: ({ random }) => random.int(1, 400), reused: true },
  event: { weight: 2, tool: "wait_for_event", args: () => ({ name: "tick" }), reused: true },
};

/** What a service answers, and what an outside event carries. A script notes every result that starts so. */
export const answerFor = (name) => `got:${name.replaceAll("@", "")}`;
