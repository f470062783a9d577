import { homedir } from "node:os";
import { resolve } from "node:path";
import { createPolicyContext, type PolicyContext } from "../../core/policy/index.ts";
import { isWebAddress } from "../../core/settings/openapi.ts";
import { expandVariables } from "../../core/host/environment/variables.ts";
import { realPath } from "../../core/host/files/real-path.ts";
import type { SessionContext } from "./tool.ts";

type Session = Pick<SessionContext, "workspace" | "home" | "scratch" | "readable" | "settings" | "rules" | "env">;

const contexts = new WeakMap<Session, PolicyContext>();

/** An OpenAPI document decides what a call does, and can decide where credentials go. */
function documentsOf({ settings, env }: Session): string[] {
  return Object.values(settings.openapi).flatMap(({ spec }) => {
    try {
      return [expandVariables(spec, env)].filter((file) => !isWebAddress(file));
    } catch {
      // Without its variable, the API is not offered.
      return [];
    }
  });
}

/** Cached for each session object, until its rules or its policy change. */
export function policyContextOf(session: Session): PolicyContext {
  const { workspace, home, scratch, readable, settings, rules, env } = session;
  const cached = contexts.get(session);
  if (cached?.policy === settings.policy && cached.rules === rules) return cached;
  const context = createPolicyContext({
    workspace: realPath(workspace),
    home: realPath(home),
    userHome: realPath(env.HOME || homedir()),
    scratch,
    readable,
    policy: settings.policy,
    rules,
    codeFiles: [...settings.manifests, ...settings.extensions, ...documentsOf(session)].map((file) =>
      resolve(workspace, file),
    ),
    realPath,
  });
  contexts.set(session, context);
  return context;
}
