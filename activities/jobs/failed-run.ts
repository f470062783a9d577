import { isUtf8 } from "node:buffer";
import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { writeEnvironment } from "../../core/host/environment/saved.ts";
import { type Environment, homeOf } from "../../core/host/paths.ts";
import type { Store } from "../../core/host/store/index.ts";
import { type Hash, isJsonObject, type Json } from "../../core/json.ts";
import type { Account } from "../../core/ledger.ts";
import type { ScriptSource, Session } from "../../core/session.ts";
import { tailOf } from "../../core/text.ts";
import type { ScriptError } from "../../sandbox/engine.ts";
import type { JournalSlice } from "../../sandbox/journal.ts";
import { textOfOutcome } from "../engine/calls/describe.ts";
import { admit } from "../engine/calls/gate.ts";
import { journalStart, readScript, type RecordedCall } from "../engine/ledger/recorded.ts";
import { StepDraft } from "../engine/step/draft.ts";
import type { Services } from "../engine/step/services.ts";
import type { Toolbox } from "../engine/toolbox/toolbox.ts";

const LOG_LENGTH = 2000;

export interface Failure {
  run: Session;
  script: Pick<ScriptSource, "language" | "source" | "input">;
  journal: Hash;
  /** False if it failed its check, as when a tool has changed. There is then nothing to amend. */
  hasRun: boolean;
  error: ScriptError;
  account: Account | undefined;
  /** The end of them. */
  logs: string;
}

/** Undefined unless the session's last script failed. */
export async function failureOf(store: Store, run: Session): Promise<Failure | undefined> {
  const { state, turn } = run.checkpoint;
  let journal: Hash | undefined;
  let logs = "";
  for await (const event of store.events.read(run.id, turn.afterEvent)) {
    if (event.type === "tool_result") journal = event.journal ?? journal;
    if (event.type === "log") logs = tailOf(`${logs}\n${event.text}`, LOG_LENGTH);
  }
  const end = state === "failed" && journal ? (await store.records.get<JournalSlice>(journal)).end : undefined;
  if (!journal || end?.ok !== false) return undefined;
  const start = await journalStart(store.records, journal);
  if ("calls" in start) return undefined;
  const { language, source, input } = "program" in start ? start.program : start.refused;
  const about = { hasRun: "program" in start, error: end.error, account: turn.script?.account, logs: logs.trim() };
  return { run, script: { language, source, input }, journal, ...about };
}

/** The script that finishes the run with this source. An amend finds its own input, and so stays in its lap. */
export function scriptToFinish({ run, script, hasRun }: Failure, source: string): ScriptSource {
  const patched = { ...script, source, name: run.checkpoint.title };
  return hasRun ? { ...patched, input: null, directive: "amend" } : patched;
}

export function callsIn(
  store: Store,
  toolbox: Toolbox,
  { run, journal }: Failure,
  keepsRead?: (read: RecordedCall) => boolean,
): Promise<RecordedCall[]> {
  return readScript(new StepDraft(store, run), toolbox, { script: "", journal }, keepsRead);
}

/** The run's calls to the function `only`, or to all. A file that the model could not read unasked is withheld. */
export async function callsForModel(store: Store, toolbox: Toolbox, failure: Failure, only?: string): Promise<Json[]> {
  const isWanted = ({ name }: RecordedCall): boolean => name === (only ?? name);
  const calls = (await callsIn(store, toolbox, failure, isWanted)).filter(isWanted);
  const told: Json[] = [];
  for (const { name, args, outcome, conduct } of calls) {
    const admitted = conduct.kind === "local-read" && (await admit(toolbox, name, args));
    const without = (error: string): Json => ({ name, arguments: args, value: null, error });
    if (admitted && "ask" in admitted && admitted.ask) told.push(without("Withheld: this read needs approval."));
    else if (outcome?.ok) told.push({ name, ...readable(args, outcome.value) });
    else told.push(without(outcome ? textOfOutcome(outcome) : "It never ran."));
  }
  return told;
}

/** `fetch` and `fs` ask for bytes in base64, which a model cannot read. Text is given as if it had been asked for. */
function readable(args: Json, value: Json): { arguments: Json; value: Json } {
  const { format, encoding, ...rest } = isJsonObject(args) ? args : {};
  const body = isJsonObject(value) ? value.body : value;
  const bytes = (format ?? encoding) === "base64" && typeof body === "string" && Buffer.from(body, "base64");
  if (!bytes || !isUtf8(bytes)) return { arguments: args, value };
  return { arguments: rest, value: isJsonObject(value) ? { ...value, body: bytes.toString() } : bytes.toString() };
}

/** A run that has ended keeps no keys, so it is lent the job's for as long as its tools are needed. */
export async function withToolboxOf<Result>(
  services: Services,
  run: Session,
  env: Environment | undefined,
  use: (toolbox: Toolbox) => Promise<Result>,
): Promise<Result> {
  const lent = env && writeEnvironment(homeOf(services.env), run.id, env, randomUUID());
  try {
    return await use(await services.toolboxes.inspect(run));
  } finally {
    if (lent) rmSync(lent, { force: true });
  }
}
