import { setTimeout as delay } from "node:timers/promises";
import { calls, says, serveScriptedModel, thinks, together } from "../../dist/client/testing/index.js";
import { LABEL } from "./calls.js";
import { hasCrossed } from "./crossing.js";

export const PROBE = "Are you still there?";
export const PROBE_REPLY = "Still here.";

/**
 * A model that writes each session's scripts in turn. Each reply names its place in its conversation, so the model can
 * look in the store as a request arrives, and tell if the reply to it is there already.
 */
export function serveModel({ scenarios, store, onRepeat, onCrossing }) {
  async function findReply(sessionId, text) {
    for (const { id } of [{ id: sessionId }, ...(await store.sessions.subagentsOf(sessionId))]) {
      for await (const event of store.events.read(id)) {
        if (event.type === "assistant_message" && event.text === text) return event;
      }
    }
    return undefined;
  }

  return serveScriptedModel(async ({ parts, prompt, headers }) => {
    if (prompt.includes(PROBE)) return says(PROBE_REPLY);
    const [, task] = LABEL.exec(parts[0].text);
    const scenario = scenarios.get(task.split("-")[0]);
    const scripts = task === scenario.id ? scenario.scripts : [scenario.subagents[task]];
    const place = parts.filter((part) => part.type === "call").length;
    const text = `Reply ${place} to ${task}.`;
    const recorded = await findReply(scenario.id, text);
    if (recorded) (hasCrossed(headers, recorded) ? onCrossing : onRepeat)(text);
    const tool = scenario.language === "python" ? "execute_python" : "execute_code";
    const reply = place < scripts.length ? together(says(text), calls(tool, { code: scripts[place] })) : says(text);
    // The reasoning is signed, so the server also refuses a transcript whose past has changed.
    return { ...thinks("Let me see.", reply), midway: () => delay(60) };
  });
}
