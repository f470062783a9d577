import { createPolicyContext, type Policy, type PolicyCall } from "../../../core/policy/index.ts";
import { settingsSchema } from "../../../core/settings/index.ts";

export const policyOf = (policy: Partial<Policy> = {}) => settingsSchema.parse({ policy }).policy;

export const contextOf = (
  policy: Partial<Policy> = {},
  rest: Partial<Parameters<typeof createPolicyContext>[0]> = {},
) => createPolicyContext({ workspace: "/w", home: "/u/.perdure", userHome: "/u", policy: policyOf(policy), ...rest });

export const shell = (command: string, sandboxed = false): PolicyCall => ({
  name: "shell",
  effects: ["execute"],
  subjects: [{ kind: "command", command, sandboxed }],
});

export const file = (access: "read" | "write", path: string): PolicyCall => ({
  name: `${access}_file`,
  effects: [access],
  subjects: [{ kind: "path", path, access }],
});

export const web = (host: string): PolicyCall => ({
  name: "web_fetch",
  effects: ["network"],
  subjects: [{ kind: "host", host }],
});

export const plain = (name: string, ...effects: PolicyCall["effects"]): PolicyCall => ({ name, effects, subjects: [] });
