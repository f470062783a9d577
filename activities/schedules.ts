import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { readEnvironment, writeEnvironment } from "../core/host/environment/saved.ts";
import { homeOf } from "../core/host/paths.ts";
import type { Template } from "../core/host/store/templates.ts";
import type { Hash } from "../core/json.ts";
import { SCHEDULES_FOLDER } from "../core/schedule.ts";
import { firstCheckpoint } from "../core/session.ts";
import type { Services } from "./engine/step/services.ts";

export interface ScheduledSession {
  template: Hash;
  sessionId: string;
  taskQueue: string;
}

/** Makes a firing's session, with its one input. Safe to repeat. False if the schedule has been removed meanwhile. */
export async function createScheduledSession({ store, env }: Services, request: ScheduledSession): Promise<boolean> {
  const { template, sessionId: id, taskQueue } = request;
  if ((await store.sessions.get(id))?.lastInput) return true;
  const home = homeOf(env);
  // Removing a schedule deletes its template and then this file. Reading them in the other order never finds only the template.
  const kept = readEnvironment(join(home, SCHEDULES_FOLDER), template);
  const record = await store.records.find(template);
  if (!record) return false;

  const { workspace, title, settings, input, records } = JSON.parse(record.body) as Template;
  const traceId = randomBytes(16).toString("hex");
  const origin = { id, workspace, taskQueue, traceId, createdAt: Date.now(), oneTurn: true };
  await store.sessions.create({ origin, checkpoint: firstCheckpoint(settings, title), records });
  if (kept) writeEnvironment(home, id, kept, "schedule");
  return (await store.inputs.add(id, "schedule", input, [])) !== undefined;
}
