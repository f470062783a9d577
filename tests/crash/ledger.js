// What really happened, kept where Perdure's own records have no say: a file outside its home, and the workspace.
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { z } from "zod";
import { answerFor, LABEL, SECRET } from "./calls.js";

/** What a script hands over for an effect: its label, how long to take, and what the script had seen. */
export const ENTRY = z.object({ label: z.string(), ms: z.number(), witness: z.string() });
/** Marks the shop's answer to a request that must not be sent twice. */
export const ACTED_HEADER = "x-acted";

/** Adds a line: an effect, or with `approves` the word of the person who is about to approve one. */
export const note = (ledger, line) => appendFileSync(ledger, `${JSON.stringify(line)}\n`);

/** Tools that write a line to the ledger. `where()` gives more to put in it. */
export async function ledgerTools(ledger, reached, where) {
  const { builtIn, ToolError } = await import("../../dist/activities/engine/tool.js");
  const tool = (name, recovery) =>
    builtIn({
      name,
      description: "Write to the ledger.",
      input: ENTRY,
      effects: ["write"],
      recovery,
      async run({ label, ms, witness }, { callId, user = null, env }) {
        if (ms > 0) await delay(ms);
        const key = recovery === "repeat" ? callId : undefined;
        note(ledger, { label, witness, key, user, secret: env[SECRET.name] ?? null, ...where() });
        if (recovery === "unknown") reached("mid-effect");
        if (ms > 0) await delay(ms);
        if (name === "failing") throw new ToolError("It acted, and then failed.");
        return answerFor(label);
      },
    });
  return [tool("keyed", "repeat"), ...["once", "gated", "forbidden", "failing"].map((name) => tool(name, "unknown"))];
}

export function prepareWorkspace(workspace, { calls }) {
  for (const folder of ["in", "out"]) mkdirSync(join(workspace, folder), { recursive: true });
  writeFileSync(join(workspace, "edited"), "END");
  for (const { label, kind } of calls) {
    if (kind === "move" || kind === "read") writeFileSync(join(workspace, "in", `@${label}@`), "");
  }
}

const linesOf = (path) => (existsSync(path) ? readFileSync(path, "utf8").split("\n") : []);

function rowsOf(path) {
  if (!existsSync(path)) return [];
  const db = new Sqlite(path);
  try {
    const hasTable = db.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'effects'").get();
    return hasTable ? db.prepare("SELECT label FROM effects").pluck().all() : [];
  } finally {
    db.close();
  }
}

function effectsInLedger(ledger, id) {
  const [keys, approved] = [new Set(), new Set()];
  // The last line may be half written.
  const lines = linesOf(ledger)
    .slice(0, -1)
    .filter((line) => line.includes(`@${id}-`));
  return lines.flatMap((line) => {
    const { label: tag, approves, key, ...effect } = JSON.parse(line);
    if (approves) approved.add(approves);
    // An idempotent service acts once for each key, however often it is asked.
    if (approves || keys.has(key)) return [];
    if (key) keys.add(key);
    return [{ ...effect, label: LABEL.exec(tag)[1], wasApproved: approved.has(tag) }];
  });
}

/** Each effect of a session and its subagents: its `label`, and whatever else it left. */
export function effectsOf({ ledger, homes }, id, workspace) {
  const labelled = (texts, more) =>
    texts.filter((text) => LABEL.test(text)).map((text) => ({ label: LABEL.exec(text)[1], ...more }));
  const inDatabases = homes.flatMap((home) => {
    const sessions = join(home, "sessions");
    const family = (existsSync(sessions) ? readdirSync(sessions) : []).filter((name) => name.split(".")[0] === id);
    return labelled(
      family.flatMap((name) => rowsOf(join(sessions, name, "session.sqlite"))),
      { home },
    );
  });
  const inWorkspace = labelled([
    ...linesOf(join(workspace, "appended")),
    ...linesOf(join(workspace, "edited")),
    ...readdirSync(join(workspace, "out")),
    ...rowsOf(join(workspace, "effects.db")),
  ]);
  return [...effectsInLedger(ledger, id), ...inWorkspace, ...inDatabases];
}
