// What laps leave outside their session's log and journals. Files go before the step commits, which is safe to repeat.
import { groupBy } from "../../../core/group-by.ts";
import { removeFiles } from "../../../core/host/history/session-files.ts";
import { homeOf, sessionFolder } from "../../../core/host/paths.ts";
import { forgetCommands, indexed } from "../../../core/host/processes/records.ts";
import { deleteSubagent } from "../../../core/host/store/retention.ts";
import { isMidTurn } from "../../../core/phases.ts";
import { rootOf, type Session } from "../../../core/session.ts";
import type { Step } from "../step/step.ts";

/** Drops the subagents and commands that began and ended in this time. One that goes on is left for a later drop. */
export async function dropRemains(step: Step, time: { from: number; to: number }): Promise<void> {
  const { session, store, services } = step;
  const home = homeOf(services.env);
  const children = groupBy(await store.sessions.subagentsOf(rootOf(session)), ({ parent }) => parent!.sessionId);
  const lineOf = (each: Session): Session[] => [each, ...(children.get(each.id) ?? []).flatMap(lineOf)];
  const isOver = (each: Session): boolean =>
    !isMidTurn(each) && indexed(sessionFolder(home, each.id), "live").length === 0;
  const subagents = (children.get(session.id) ?? [])
    .filter(({ createdAt }) => createdAt >= time.from && createdAt < time.to)
    .map(lineOf)
    .filter((line) => line.every(isOver))
    .flat();
  await step.runHooks((hooks) => hooks.lapsDropped?.(step, time, subagents));
  for (const { id } of subagents) {
    await removeFiles(home, id);
    step.changes.first.push(...deleteSubagent(id));
  }
  await forgetCommands(sessionFolder(home, session.id), time.from, time.to);
}
