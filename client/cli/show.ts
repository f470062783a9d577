import { UsageError } from "../../core/errors.ts";
import type { SessionEvent, ToolCall } from "../../core/events.ts";
import { formatUsage } from "../../core/format.ts";
import { sandboxRows } from "../../core/slash-reports.ts";
import { clip, oneLine, plural } from "../../core/text.ts";
import type { Perdure } from "../index.ts";
import { openAccount } from "../terminal/account.ts";
import { explainState } from "../terminal/outcome.ts";
import { EventPrinter } from "../terminal/printer.ts";
import { print, printExactly, printJson } from "../terminal/io.ts";

async function* logOf(perdure: Perdure, id: string): AsyncGenerator<SessionEvent> {
  yield* await perdure.inheritedEvents(id);
  yield* perdure.events(id);
}

export async function printSession(perdure: Perdure, id: string): Promise<void> {
  const session = await perdure.show(id);
  const facts = {
    Session: `${session.sessionId}  ${session.title}`,
    State: `${session.state}, ${plural(session.turns, "turn")}`,
    "Waits for":
      session.awaitedEvents &&
      `${oneLine(session.awaitedEvents.join(", "), 200)} (send one with: perdure emit ${id} NAME [JSON])`,
    Workspace: session.workspace,
    Model: session.model && `${session.model} (${session.provider})`,
    Usage: session.totalUsage.steps > 0 && formatUsage(session.totalUsage),
    "Web UI": session.uiUrl,
  };
  for (const [name, value] of Object.entries(facts)) if (value) print(`${name.padEnd(10)} ${value}`);
  for (const [name, value] of sandboxRows(session.sandbox)) print(`${name.padEnd(10)} ${value}`);
  for (const { id: processId, status, command, urls } of session.processes) {
    print(`${"Process".padEnd(10)} ${[processId, status, oneLine(command, 80), ...urls].join("  ")}`);
  }
  print("");

  const printer = new EventPrinter({ work: process.stdout, echoPrompts: true });
  for await (const event of logOf(perdure, session.sessionId)) {
    if (event.type === "session" && event.state !== "running" && event.value !== null)
      print(clip(JSON.stringify(event.value), 2000));
    if (event.type !== "delta") printer.print(event);
  }
  // A call stays uncertain through later turns, whose own results do not tell of it.
  const earlier = await openAccount(perdure, id);
  const account = session.account ?? (earlier?.uncertainCount ? earlier : undefined);
  await explainState(perdure, { ...session, account }, print);
}

/** Without a number: the last script, however it ended. */
export async function printScript(
  perdure: Perdure,
  id: string,
  number: number | undefined,
  json = false,
): Promise<void> {
  const scripts = new Map<string, NonNullable<ToolCall["script"]>>();
  for await (const event of logOf(perdure, id)) {
    if (event.type === "tool_call" && event.script) scripts.set(event.id, event.script);
  }
  const all = [...scripts.values()];
  const script = number === undefined ? all.at(-1) : all[number - 1];
  if (!script)
    throw new UsageError(
      `The session ${id} has ${plural(all.length, "script")}${all.length > 0 ? ". Give a number from 1" : ""}.`,
    );
  if (json) printJson(script);
  else printExactly(script.source);
}
