import { z } from "zod";
import { UsageError } from "../../../core/errors.ts";
import type { Json } from "../../../core/json.ts";
import { dropUncertain, type UncertainCall } from "../../../core/ledger.ts";
import { scriptOf } from "../../../core/phases.ts";
import { isActive, type Session } from "../../../core/session.ts";
import { oneLine } from "../../../core/text.ts";
import { doubtBehind, resolveKey } from "../calls/business-key.ts";
import { idForTool } from "../calls/call-id.ts";
import { noteNeverMade } from "../calls/lost-calls.ts";
import { listUncertain } from "../ledger/account.ts";
import { hasActed, Ledger } from "../ledger/ledger.ts";
import { addPage, isLedgerOpen, isScriptPage, keepPageOfFormat1, pagesOf } from "../ledger/pages.ts";
import { readScript, type RecordedCall } from "../ledger/recorded.ts";
import type { HostCommand } from "../step/host-command.ts";
import type { Services } from "../step/services.ts";
import { loadSession, Step } from "../step/step.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";

const request = z.object({
  call: z.string().optional(),
  done: z.boolean(),
  value: z.json().optional(),
  by: z.string(),
});

interface Found {
  step: Step;
  entry: RecordedCall;
}

/** A session's uncertain calls, oldest first, and then those of its subagents that failed. */
async function* uncertainCalls(services: Services, toolbox: Toolbox, session: Session): AsyncGenerator<Found> {
  const step = new Step(services, session);
  // A subagent's whole task is unfinished, and so is a batch that completed with uncertain calls.
  const pages = await pagesOf(step);
  const last = pages.filter(isScriptPage).findLast((page) => !page.idle && page.sources);
  const unfinished = session.parent ? pages.map((page) => ({ ...page, completed: false, open: true })) : pages;
  const ledger = await Ledger.read(step, toolbox, unfinished, session.parent ? undefined : last?.job);
  for (const entry of ledger.list((each) => each.state === "uncertain" && hasActed(each))) yield { step, entry };
  for (const id of [...ledger.failedSubagents.values()].flat()) {
    const subagent = await services.store.sessions.get(id);
    if (subagent) yield* uncertainCalls(services, toolbox, subagent);
  }
}

/** A call that is safe to repeat counts as failed when it is cut off, and yet it leaves its business key in doubt. */
async function* callsWithDoubtedKeys(
  services: Services,
  toolbox: Toolbox,
  session: Session,
  done: boolean,
): AsyncGenerator<Found> {
  const step = new Step(services, session);
  const last = (await pagesOf(step)).findLast(isScriptPage);
  for (const entry of last ? await readScript(step, toolbox, last) : [])
    if (entry.state === "failed" && (await doubtBehind(services.store, toolbox, entry, done ? { value: null } : {})))
      yield { step, entry };
}

/** With no result given, a script that looks at one sees a success with no data. */
function plainSuccess({ tools, context }: Toolbox, { name, args }: RecordedCall): Json {
  const tool = tools.get(name)?.tool;
  if (!tool?.rehearse || tool.contentBefore) return null;
  const blank = { text: (): string => "", json: (): string => "" };
  return tool.rehearse(args as never, { ...context, overlay: new Map() }, blank);
}

/** Records what a person says became of an uncertain call. */
export const resolveCall: HostCommand = async (
  args,
  { services, session: { id }, requestId, ...host },
): Promise<UncertainCall> => {
  const { call, done, value, by } = request.parse(args);
  const toolbox = await host.toolbox();
  for (;;) {
    const session = await loadSession(services, id);
    // After a crash, the retry of this command must not go on to the next call.
    for (const each of [session, ...(await services.store.sessions.subagentsOf(id))]) {
      const earlier = (await pagesOf(new Step(services, each))).findLast(
        (page) => "resolved" in page && page.request === requestId,
      );
      if (earlier && "resolved" in earlier) return earlier.call;
    }
    if (isActive(session) || scriptOf(session.checkpoint.turn))
      throw new UsageError(
        `The session ${id} is in the middle of its work. Let it end, or cancel it, and then resolve the call.`,
      );
    const isNamed = ({ entry }: Found): boolean =>
      [undefined, entry.callId, idForTool(entry.callId, entry)].includes(call);
    let found: Found | undefined;
    for (const calls of [uncertainCalls, callsWithDoubtedKeys])
      if (!found) for await (const each of calls(services, toolbox, session, done)) if (isNamed(each)) found ??= each;
    if (!found)
      throw new UsageError(
        `The session ${id} has no uncertain call${call ? ` "${oneLine(call)}"` : ""}. See "perdure show ${id}".`,
      );

    const { step, entry } = found;
    const [uncertain] = listUncertain(toolbox, [entry]) as [UncertainCall];
    await keepPageOfFormat1(step);
    const open = await isLedgerOpen(step);
    const result = done ? { value: value === undefined ? plainSuccess(toolbox, entry) : value } : {};
    const doubted = await doubtBehind(services.store, toolbox, entry, result);
    if (doubted) await resolveKey(services.store, doubted, result);
    if (!done) noteNeverMade(step, entry.outcome);
    addPage(step, { resolved: entry.callId, call: uncertain, ...result, by, request: requestId, open });
    step.emit({ type: "resolution", callId: entry.callId, tool: entry.name, done, by });
    const account = step.turn.script?.account;
    if (account) dropUncertain(account, entry.callId);
    if (await step.commit()) return uncertain;
  }
};
