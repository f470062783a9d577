import type { ErrorInfo } from "../../../core/errors.ts";
import { isJsonObject } from "../../../core/json.ts";
import { enterPhase, roundOf } from "../../../core/phases.ts";
import type { ApprovedScript, ScriptRun, ScriptSource } from "../../../core/session.ts";
import { awaited, CODE_TOOLS, type Language, languageFor } from "../../../core/settings/scripts.ts";
import { oneLine } from "../../../core/text.ts";
import { toolName } from "../../../core/tools.ts";
import type { ToolCallBlock } from "../../../core/transcript.ts";
import type { AskedCall } from "../../../sandbox/engine.ts";
import type { JournalStart } from "../../../sandbox/journal.ts";
import { noteRepeat } from "../calls/lost-calls.ts";
import { callEvent, resultEvent, summaryOf } from "../calls/describe.ts";
import { directName } from "../toolbox/exposure.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { answerCalls, unansweredCalls } from "../turn/round.ts";
import type { Step } from "../step/step.ts";
import { directiveOf } from "../ledger/directive.ts";
import { finishScript } from "./finish.ts";
import { writeJournal } from "./write-journal.ts";
import { prepareScript } from "./prepare.ts";

/** Starts the user's script, or what the model asked for next. A call that cannot start is answered at once. */
export async function startNext(step: Step): Promise<void> {
  const { turn } = step;
  const toolbox = await step.toolbox();
  if (turn.phase.kind === "submitted") {
    const script = await step.get<ScriptSource>(turn.phase.source);
    return startScript(step, { ...script, language: languageFor(script.language, toolbox.context.settings) }, []);
  }
  const calls = await unansweredCalls(step);
  const [first] = calls;
  if (!first) return;
  const language = languageOfTool(toolbox, first.name);
  const source = isJsonObject(first.input) ? (first.input.code ?? first.input.input) : undefined;
  if (first.malformed)
    return refuse(
      step,
      first,
      `its arguments could not be read (${first.malformed}). Nothing ran. Send the call again, whole.`,
    );
  if (language && typeof source !== "string")
    return refuse(step, first, 'it takes the script as the string argument "code".');
  if (language && typeof source === "string")
    return startScript(step, { language, source, input: null, name: first.name }, [first.id]);
  if (!toolbox.direct.has(first.name)) {
    await toolbox.fitness?.requireTools((name) => directName({ path: name.split(".") }) === first.name);
    return refuse(step, first, explainUnknownTool(toolbox, first));
  }

  const asked: AskedCall[] = [];
  for (const { name, input, malformed } of calls) {
    const tool = toolbox.direct.get(name);
    if (!tool || malformed) break;
    asked.push({ id: asked.length, name: toolName(tool), args: input });
  }
  const answers = calls.slice(0, asked.length).map((call) => call.id);
  const summary = `Call ${oneLine(asked.map((call) => call.name).join(", "), 80)}`;
  const run = { ...newRun(step, { calls: asked }, summary, answers), direct: true };
  enterPhase(turn, { kind: "script", run, round: roundOf(turn) });
}

/** A conversation keeps the code tool that it began with. But the model cannot choose CPython, which reaches the host. */
function languageOfTool({ context, language: offered }: Toolbox, name: string): Language | undefined {
  const language = context.settings.scripts ? CODE_TOOLS.get(name) : undefined;
  return language === "cpython" && offered !== "cpython" ? undefined : language;
}

export function newRun(step: Step, start: JournalStart, summary: string, answers: string[]): ScriptRun {
  return {
    id: step.id,
    summary,
    answers,
    direct: false,
    name: "",
    ...("program" in start && start.program.language === "cpython" && { isProcess: true }),
    startedAt: Date.now(),
    journal: writeJournal(step, start),
    bytes: 0,
    open: [],
    subagents: [],
    parked: false,
    ready: true,
    logs: { head: "", tail: "", omitted: 0 },
    attachments: [],
    notes: [],
  };
}

async function startScript(step: Step, script: ApprovedScript, answers: string[]): Promise<void> {
  const { language, source, input, name } = script;
  const isTelling = (line: string): boolean => /\w/.test(line) && !line.startsWith("```") && !directiveOf(line);
  const firstLine = source.split("\n").find(isTelling) ?? "";
  const summary = oneLine(answers.length > 0 ? `${name}: ${firstLine}` : `script: ${name}`, 100);
  const label = { id: step.id, name: answers.length > 0 ? name : "script", summary };
  const startedAt = Date.now();
  const prepared = await prepareScript(step, await step.toolbox(), script);
  const given = prepared.ok ? prepared.program.input : input;
  const { directive, job, lap } = prepared;
  if (prepared.ok && directive === "repeat") noteRepeat(step);
  const about = { script: { language, source }, amendsLap: lap && (true as const) };
  step.emit({ ...callEvent(label, given === null ? {} : { input: given }), ...about }, startedAt);

  const start = prepared.ok ? { program: prepared.program } : { refused: { language, source, input } };
  const run = {
    ...newRun(step, start, summary, answers),
    name: label.name,
    startedAt,
    refused: !prepared.ok,
    directive,
    job,
    lap,
  };
  if (script.approval)
    run.journal = writeJournal(step, { turns: [], lanes: [], plans: [script.approval] }, run.journal);
  enterPhase(step.turn, { kind: "script", run, round: roundOf(step.turn) });
  if (prepared.ok) step.turn.hasNotRun = undefined;
  else await finishScript(step, run, { ok: false, error: prepared.error });
}

async function refuse(step: Step, call: ToolCallBlock, problem: string): Promise<void> {
  const name = oneLine(call.name, 64);
  const error: ErrorInfo = { name: "InvalidCall", message: `${name}: ${problem}` };
  const label = { id: step.id, name, summary: summaryOf(name, undefined, call.input) };
  step.emit(callEvent(label, call.input));
  step.emit(resultEvent(label, { ok: false, error }, Date.now()));
  await answerCalls(step, [
    { type: "tool_result", callId: call.id, content: [{ type: "text", text: error.message }], isError: true },
  ]);
}

function explainUnknownTool(
  { surface, language, dialect, direct, context }: Toolbox,
  { name, input }: ToolCallBlock,
): string {
  const callNameOf = (declared: (typeof surface.functions)[number]): string =>
    dialect.callName(declared, surface.functions);
  const meant = surface.functions.find((declared) =>
    [toolName(declared), directName(declared), declared.path.at(-1)].includes(name),
  );
  if (meant && context.settings.scripts) {
    const args = oneLine(JSON.stringify(input), 500);
    const code =
      language === "typescript"
        ? `return await ${callNameOf(meant)}(${args});`
        : awaited(language, `${callNameOf(meant)}(**${args})`);
    return `this is a function for scripts, not a tool. Call the tool ${dialect.toolName} with this code: ${code}`;
  }
  const names = [...(context.settings.scripts ? [dialect.toolName] : []), ...direct.keys()];
  return `there is no such tool. The tools are: ${oneLine(names.join(", "), 1000)}.`;
}
