import type { Hash } from "../../json.ts";
import type { ScriptSource } from "../../session.ts";
import type { Settings } from "../../settings/index.ts";
import { storedSettingsSchema } from "../../settings/stored.ts";
import type { Template } from "../store/jobs.ts";
import { recordOf } from "../store/records.ts";

export function recordIn<Value>({ records }: Template, hash: Hash): Value {
  return JSON.parse(records.find((record) => record.hash === hash)!.body) as Value;
}

export function settingsIn(template: Template): Settings {
  return storedSettingsSchema.parse(recordIn(template, template.settings));
}

/** Undefined if it runs a prompt. */
export function scriptIn(template: Template): ScriptSource | undefined {
  return template.input.kind === "script" ? recordIn(template, template.input.script) : undefined;
}

/** For a template that runs a script: the same with this one. */
export function withScript(template: Template, script: ScriptSource): Template {
  const record = recordOf(script);
  const records = [...template.records.filter(({ hash }) => hash === template.settings), record];
  return { ...template, input: { ...template.input, kind: "script", script: record.hash }, records };
}
