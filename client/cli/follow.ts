import type { Perdure } from "../client.ts";
import { findSession, resultOf, type TurnResult } from "../sessions.ts";
import type { Turn } from "../turn.ts";
import { askAbout } from "./ask.ts";
import { EXIT_CODES, explainState, footerOf } from "./outcome.ts";
import { EventPrinter } from "./printer.ts";
import { isInteractive, print, printExactly, printJson, remark } from "./terminal.ts";

export interface FollowFlags {
  detach?: boolean;
  json?: boolean;
  events?: boolean;
}

/** Begins a turn and shows it until it stops. Ctrl-C cancels it; any other end of this process only detaches. */
export async function followTurn(
  perdure: Perdure,
  flags: FollowFlags,
  begin: (signal: AbortSignal) => Promise<Turn>,
  echoPrompts = false,
): Promise<void> {
  const interrupt = new AbortController();
  const listener = onInterrupt(interrupt);
  process.on("SIGINT", listener);
  try {
    await showTurn(perdure, await begin(interrupt.signal), flags, echoPrompts, interrupt.signal);
  } finally {
    process.off("SIGINT", listener);
  }
}

async function showTurn(
  perdure: Perdure,
  turn: Turn,
  flags: FollowFlags,
  echoPrompts: boolean,
  signal: AbortSignal,
): Promise<void> {
  for (const warning of turn.warnings) remark(`Warning: ${warning}`, "yellow");
  const { store } = perdure.backend;
  const result = flags.detach
    ? await resultOf(store, await findSession(store, turn.sessionId))
    : await watch(perdure, turn, flags, echoPrompts, signal);
  process.exitCode = flags.detach ? 0 : EXIT_CODES[result.state];
  if (flags.json || flags.events) return printJson(flags.events ? { type: "result", ...result } : result, flags.events);

  if (flags.detach) print(result.sessionId);
  else if (typeof result.value === "string") printExactly(result.value);
  else if (result.value !== null) printJson(result.value);
  explainState(result, (await findSession(store, turn.sessionId)).checkpoint.turn.kind === "script");
  remark(footerOf(result, await perdure.backend.uiUrl(turn.sessionId)), "dim");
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
  flags: FollowFlags,
  echoPrompts: boolean,
  signal: AbortSignal,
): Promise<TurnResult> {
  const printer = new EventPrinter({ work: process.stderr, echoPrompts });
  if (flags.events) turn.on("*", (event) => printJson(event, true));
  else if (flags.json) turn.on("notice", (event) => printer.print(event));
  else turn.on("*", (event) => printer.print(event));
  for (;;) {
    const result = await turn.result();
    printer.endLine();
    const canAsk = result.state === "waiting" && isInteractive() && !flags.json && !flags.events;
    if (!canAsk || !(await askAbout(perdure, turn.sessionId, result.pending, signal))) return result;
  }
}
