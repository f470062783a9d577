// What really happened, kept where Perdure's own records have no say: a file outside its home, and the workspace.
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { z } from "zod";
import { LABEL } from "./scenario.js";

/** Tools that write a line to the ledger: its tool, label, call id and what the script had seen. */
export async function ledgerTools(path, reached) {
  const { builtIn, ToolError } = await import("../../dist/activities/engine/tool.js");
  const tool = (name, recovery) =>
    builtIn({
      name,
      description: "Write to the ledger.",
      input: z.object({ label: z.string(), ms: z.number(), witness: z.string() }),
      effects: ["write"],
      recovery,
      async run({ label, ms, witness }, { callId }) {
        await delay(ms);
        appendFileSync(path, `${name} ${label} ${callId} ${witness}\n`);
        if (recovery === "unknown") reached("mid-effect");
        await delay(ms);
        if (name === "failing") throw new ToolError("It acted, and then failed.");
        return label;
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

/** One `{ label, witness }` for each effect of a session and its subagents. */
export function effectsOf({ ledger, home }, id, workspace) {
  const keys = new Set();
  const written = linesOf(ledger)
    .filter((line) => line.includes(`@${id}-`))
    .flatMap((line) => {
      const [tool, tag, callId, witness] = line.split(" ");
      // An idempotent service acts once for each key, however often it is asked.
      if (tool === "keyed" && keys.has(callId)) return [];
      keys.add(callId);
      return [{ label: LABEL.exec(tag)[1], witness }];
    });
  const sessions = join(home, "sessions");
  const family = readdirSync(sessions).filter((name) => name === id || name.startsWith(`${id}.`));
  const left = [
    ...linesOf(join(workspace, "appended")),
    ...linesOf(join(workspace, "edited")),
    ...readdirSync(join(workspace, "out")),
    ...rowsOf(join(workspace, "effects.db")),
    ...family.flatMap((name) => rowsOf(join(sessions, name, "session.sqlite"))),
  ];
  return [...written, ...left.filter((text) => LABEL.test(text)).map((text) => ({ label: LABEL.exec(text)[1] }))];
}
