import { rmSync } from "node:fs";
import { join } from "node:path";
import { isMidTurn } from "../../phases.ts";
import type { Session } from "../../session.ts";
import type { Settings } from "../../settings/index.ts";
import { replaceFile } from "../files/replace-file.ts";
import { unlessMissing } from "../files/unless-missing.ts";
import { type Environment, sessionFolder } from "../paths.ts";
import type { Store } from "../store/index.ts";
import { BETWEEN_TURNS, combineEnvironments, environmentFile, environmentFiles, movedSecrets } from "./saved.ts";
import { isSystemVariable, pickVariables, variablesIn } from "./variables.ts";

const HOUR_MS = 3_600_000;
/** An idle session's workflow ends after a day. */
const WORKFLOW_OVER_MS = 25 * HOUR_MS;

/** Removes a session's saved environments, with their keys, unless something can still need them. */
export async function releaseEnvironment(store: Store, home: string, id: string, workflowEnds = false): Promise<void> {
  const folder = sessionFolder(home, id);
  const files = environmentFiles(folder);
  if (files.length === 0) return;
  // Read before the session: if that is idle, it is done with all of these inputs.
  const inputIds = [undefined, ...(await store.inputs.startingWith(id, "")).map((input) => input.id)];
  const session = await store.sessions.get(id);
  if (!session || needsEnvironment(session, workflowEnds)) return;
  const { webhook } = await store.records.get<Settings>(session.checkpoint.settings);

  const ofInputs = new Set(inputIds.map((inputId) => environmentFile(folder, inputId)));
  // A file with no input is about to get one, or is a running host command's. After an hour, its client has died.
  const spent = files.filter(({ path, writtenAt }) => ofInputs.has(path) || writtenAt < Date.now() - HOUR_MS);
  if (spent.length === 0) return;
  const kept = keptBetweenTurns(combineEnvironments(folder, spent) ?? {}, webhook);
  unlessMissing(() => replaceFile(join(folder, BETWEEN_TURNS), JSON.stringify(kept)));
  for (const { path } of spent) rmSync(path, { force: true });
}

function needsEnvironment(session: Session, workflowEnds: boolean): boolean {
  const { state, turn } = session.checkpoint;
  if (isMidTurn(session)) return true;
  if (workflowEnds || session.updatedAt < Date.now() - WORKFLOW_OVER_MS) return false;
  // The workflow's `resume` signal brings no environment, and nor does its end, at which extensions' hooks run.
  const isResumable = (state === "failed" || state === "cancelled") && turn.kind !== "script" && !session.oneTurn;
  return isResumable || turn.hooked === true;
}

/** Later turns need the moved secrets. The webhook and the trace collector may be retried long after a turn. */
function keptBetweenTurns(env: Environment, webhook: Settings["webhook"]): Environment {
  const secrets = movedSecrets(env);
  const templates = webhook ? [webhook.url, webhook.secret ?? "", ...Object.values(webhook.headers)] : [];
  const direct = templates.flatMap(variablesIn);
  const ofWebhook = new Set([...direct, ...direct.flatMap((name) => variablesIn(secrets[name] ?? ""))]);
  const isKept = (name: string): boolean => isSystemVariable(name) || name.startsWith("OTEL_") || ofWebhook.has(name);
  return { ...pickVariables(env, isKept), ...secrets };
}
