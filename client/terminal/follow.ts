import type { Perdure, Turn, TurnResult } from "../index.ts";
import type { ScriptCommand } from "./account.ts";
import { Asker } from "./ask.ts";
import { EXIT_CODES } from "./exit-codes.ts";
import { explainState, footerOf } from "./outcome.ts";
import { EventPrinter } from "./printer.ts";
import { isInteractive, print, printExactly, printJson, remark } from "./io.ts";

export interface FollowFlags {
  detach?: boolean;
  json?: boolean;
  events?: boolean;
}

interface FollowOptions extends FollowFlags {
  /** For a turn whose prompts were typed elsewhere. */
  echoPrompts?: boolean;
}

/** Begins a turn and shows it until it stops. Ctrl-C cancels it; any other end of this process only detaches. */
export async function followTurn(
  perdure: Perdure,
  options: FollowOptions,
  begin: (signal: AbortSignal) => Promise<Turn>,
): Promise<TurnResult> {
  const interrupt = new AbortController();
  const listener = onInterrupt(interrupt);
  process.on("SIGINT", listener);
  try {
    const turn = await begin(interrupt.signal);
    for (const warning of turn.warnings) remark(`Warning: ${warning}`, "yellow");
    if (options.detach) return await perdure.result(turn.sessionId);
    return await watch(perdure, turn, options, interrupt.signal);
  } finally {
    process.off("SIGINT", listener);
  }
}

export async function printResult(
  perdure: Perdure,
  result: TurnResult,
  flags: FollowFlags & ScriptCommand,
): Promise<void> {
  if (flags.events) return printJson({ type: "result", ...result }, true);
  if (flags.json) return printJson(result);
  if (flags.detach) print(result.sessionId);
  else if (typeof result.value === "string") printExactly(result.value);
  else if (result.value !== null) printJson(result.value);
  await explainState(perdure, result, remark, flags);
  remark(footerOf(result, (await perdure.show(result.sessionId)).uiUrl), "dim");
}

export function exitCodeOf({ state }: TurnResult, { detach }: FollowFlags): number {
  return detach ? 0 : EXIT_CODES[state];
}

/** npm passes a terminal's Ctrl-C on a second time, so only a later one means "leave now". */
function onInterrupt(interrupt: AbortController): () => void {
  let first = Infinity;
  return (): void => {
    if (Date.now() - first > 500) process.exit(EXIT_CODES.cancelled);
    if (interrupt.signal.aborted) return;
    first = Date.now();
    remark("\nCancelling…", "yellow");
    interrupt.abort();
  };
}

async function watch(
  perdure: Perdure,
  turn: Turn,
  { echoPrompts = false, ...flags }: FollowOptions,
  signal: AbortSignal,
): Promise<TurnResult> {
  const printer = new EventPrinter({ work: process.stderr, echoPrompts });
  if (flags.events) turn.on("*", (event) => printJson(event, true));
  else if (flags.json) turn.on("notice", (event) => printer.print(event));
  else turn.on("*", (event) => printer.print(event));
  const asker = new Asker(perdure, turn.sessionId);
  for (;;) {
    const result = await turn.result();
    printer.endLine();
    const canAsk = result.state === "waiting" && isInteractive() && !flags.json && !flags.events;
    if (!canAsk || !(await asker.ask(result.pending, signal))) return result;
  }
}
