import { z } from "zod";
import { withModel } from "../../../../core/host/models/choice.ts";
import { hashOf, recordOf } from "../../../../core/host/store/records.ts";
import type { JsonSchema } from "../../../../core/json.ts";
import { tighten } from "../../../../core/policy/index.ts";
import { firstCheckpoint, identityOf, type PromptContent, rootOf } from "../../../../core/session.ts";
import { type Settings, settingsSchema } from "../../../../core/settings/index.ts";
import { oneLine, wellFormed } from "../../../../core/text.ts";
import { askForOutput } from "../../turn/output.ts";
import { inherit } from "../../ledger/inheritance.ts";
import { ToolError } from "../../tool.ts";
import type { ArgumentsOf } from "../../toolbox/script-functions.ts";
import { type Handler, Wait } from "./handler.ts";

function settingsFor(
  settings: Settings,
  { model = settings.model, read_only, deny }: ArgumentsOf<"subagent">,
): Settings {
  const policy = tighten(settings.policy, { read_only, deny });
  // CPython could do by itself what the subagent is denied.
  const language = settings.language === "cpython" && deny?.length ? "python" : settings.language;
  // The provider stays, so that a script cannot send the conversation to another company.
  const parsed = settingsSchema.safeParse({
    ...withModel(settings, { provider: settings.provider, model }),
    policy,
    language,
  });
  if (!parsed.success) throw new ToolError(z.prettifyError(parsed.error));
  return parsed.data;
}

export const subagent: Handler<"subagent"> = async (args, { step, toolbox, callId, predecessor }) => {
  const { session } = step;
  const depth = (session.parent?.depth ?? 0) + 1;
  const { settings: inherited } = toolbox.context;
  if (depth > inherited.max_subagent_depth) {
    throw new ToolError(
      `subagents may nest ${inherited.max_subagent_depth} deep, and this one would be at depth ${depth}. Do the task yourself.`,
    );
  }
  const resultSchema = args.schema as JsonSchema | undefined;
  const form = resultSchema ? `\n\n${askForOutput(resultSchema)}` : "";
  const inheritance = predecessor === undefined ? undefined : await inherit(step, toolbox, predecessor);
  const { ledger, records = [], note = "" } = inheritance ?? {};
  const content = recordOf([{ type: "text", text: wellFormed(args.prompt + note + form) }] satisfies PromptContent);
  const settings = recordOf(settingsFor(inherited, args));
  const checkpoint = { ...firstCheckpoint(settings.hash, oneLine(args.prompt)), ledger };
  checkpoint.queue.push({ kind: "prompt", content: content.hash, yes: step.turn.yes, by: step.turn.yesBy, number: 0 });

  const rootId = rootOf(session);
  const digest = hashOf(callId);
  const childId = `${rootId}.sub-${digest.slice(0, 10)}`;
  const { workspace, taskQueue } = session;
  const parent = { sessionId: session.id, rootId, callId, depth, resultSchema };
  const origin = {
    ...identityOf(session),
    id: childId,
    workspace,
    taskQueue,
    traceId: digest.slice(-32),
    createdAt: Date.now(),
    parent,
  };
  step.changes.subagents.push({ origin, checkpoint, records: [content, settings, ...records], rules: session.rules });
  return new Wait({ kind: "subagent", since: Date.now(), childId }, { kind: "subagent", childId });
};
