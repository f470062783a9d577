// What a person is shown of a call, and the seal that ties their approval to exactly that.
import { messageOf } from "../../../core/errors.ts";
import type { PlannedCall, Seal } from "../../../core/plan.ts";
import { digestOf } from "../live/identity.ts";
import type { SessionContext } from "../tool.ts";
import type { AnyTool } from "../toolbox/toolbox.ts";
import type { Admitted } from "./gate.ts";

const definitions = new WeakMap<AnyTool, string>();

function definitionOf(tool: AnyTool): string {
  const { path, source, description, input, output, effects, recovery, revision } = tool;
  if (!definitions.has(tool))
    definitions.set(tool, digestOf([path, source, description, input, output, effects, recovery, revision]));
  return definitions.get(tool)!;
}

export function sealOfCall({ tool, args, subjects }: Admitted): string {
  // A folder that the script has yet to make is not deep in a walk, but is so when the call comes.
  const places = subjects.map((subject) =>
    subject.kind === "path" ? subject.path : subject.kind === "host" ? subject.host : subject,
  );
  return digestOf([definitionOf(tool), args, places]);
}

export function sealOf(admitted: Admitted, session: SessionContext): Seal {
  const content = admitted.tool.contentBefore?.(admitted.args, session);
  return { call: sealOfCall(admitted), ...(content !== undefined && { contents: [content] }) };
}

export function sealHolds(seal: Seal, admitted: Admitted, session: SessionContext): boolean {
  const now = sealOf(admitted, session);
  return now.call === seal.call && (now.contents ?? []).every((content) => seal.contents?.includes(content));
}

export async function previewOf(
  { tool, args }: Pick<Admitted, "tool" | "args">,
  session: SessionContext,
): Promise<Pick<PlannedCall, "preview" | "previewLanguage">> {
  const whole = (): string => JSON.stringify(args, null, 2);
  try {
    if (!tool.preview) return { preview: whole() };
    return { preview: await tool.preview(args, session), previewLanguage: tool.previewLanguage };
  } catch (error) {
    return { preview: `${whole()}\n\nAs things stand this call would fail: ${messageOf(error)}` };
  }
}
