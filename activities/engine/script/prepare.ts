import { randomBytes } from "node:crypto";
import { describeError } from "../../../core/errors.ts";
import type { ScriptRun, ScriptSource } from "../../../core/session.ts";
import type { Prepared } from "../../../sandbox/engine.ts";
import { START } from "../../../sandbox/cpython/protocol.ts";
import { clockOfJob, findAmendedJob } from "../ledger/amended-job.ts";
import { directiveOf } from "../ledger/directive.ts";
import { isAmend } from "../ledger/ledger.ts";
import { pagesOf } from "../ledger/pages.ts";
import { NOTHING_TO_AMEND, otherInputRefusal, unforcedRefusal } from "../ledger/refusals.ts";
import { digestOf } from "../live/identity.ts";
import type { Step } from "../step/step.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { NO_CPYTHON } from "./process.ts";

type PreparedScript = Prepared & Pick<ScriptRun, "directive" | "job" | "lap">;

/** Whether a tool's name, in any language's spelling of it, stands in a script before `next`. */
function mentions(source: string, name: string, next: string): boolean {
  return new RegExp(`(?<![\\w$])${name.replace(/[\W_]+/g, "[\\W_]{1,40}")}_?(["']\\])?${next}`).test(source);
}

/** Checks and compiles a script. An amend gets the input, seed and clock of the script that it amends. */
export async function prepareScript(step: Step, toolbox: Toolbox, script: ScriptSource): Promise<PreparedScript> {
  const { surface, context, missing } = toolbox;
  const { language, source } = script;
  if (language === "cpython" && !toolbox.tools.has(START)) return { ok: false, error: NO_CPYTHON };
  // A function that is not there when a script is checked stays undefined in it, whichever worker runs it later.
  await toolbox.fitness?.requireTools((name) => mentions(source, name, "\\s*\\("));
  const written = directiveOf(source);
  const directive = script.directive && written !== "force" ? script.directive : written;
  const pages = isAmend({ directive }) ? await pagesOf(step) : undefined;
  const amended = pages && (await findAmendedJob(step, toolbox, pages, source));
  if (pages && !amended) return { ok: false, error: NOTHING_TO_AMEND };
  if (directive === "amend" && [language, amended?.program.language].includes("cpython"))
    return { ok: false, error: unforcedRefusal(language) };
  if (
    amended?.lap &&
    directive !== "force" &&
    script.input !== null &&
    digestOf(script.input) !== digestOf(amended.program.input)
  )
    return { ok: false, error: otherInputRefusal(amended.lap, amended.program.input) };

  const input = script.input ?? amended?.program.input ?? null;
  const seed = amended?.program.seed ?? randomBytes(16).toString("hex");
  const { workspace, settings } = context;
  const prepare = (): Promise<Prepared> =>
    step.services.sandbox.prepare({ language, source, input, seed, surface, workspace, settings });
  // A checker that was killed starts again. One that cannot run fails the script, rather than hang it.
  const prepared = await prepare()
    .catch(prepare)
    .catch((error: unknown): Prepared => ({ ok: false, error: describeError(error) }));
  if (!prepared.ok) {
    await toolbox.fitness?.requireTools((name) => mentions(source, name, "\\b"));
    // The check knows only that a function is not there, not why.
    const absent = missing.filter((entry) => entry.broken || source.includes(`${entry.name}(`));
    const causes = absent.slice(0, 10).map((entry) => `\n${entry.name} is unavailable: ${entry.reason}`);
    return { ok: false, error: { ...prepared.error, message: prepared.error.message + causes.join("") } };
  }
  if (!amended) return { ...prepared, directive };
  const clock = await clockOfJob(step, pages, amended.job);
  return { ok: true, program: { ...prepared.program, clock }, directive, job: amended.job, lap: amended.lap };
}
