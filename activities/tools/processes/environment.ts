import { isSystemVariable } from "../../../core/host/environment/variables.ts";
import { SCRATCH_VARIABLE } from "../../../core/host/paths.ts";
import { matchesWildcard } from "../../../core/text.ts";
import type { SessionContext } from "../../engine/tool.ts";

const WITHHELD = [
  "ANTHROPIC_*_KEY",
  "ANTHROPIC_*_TOKEN",
  "ANTHROPIC_CUSTOM_HEADERS",
  "AWS_BEARER_TOKEN_BEDROCK",
  "OPENAI_*_KEY",
  "OPENAI_CUSTOM_HEADERS",
  "OLLAMA_API_KEY",
  "DAYTONA_API_KEY",
  "DAYTONA_JWT_TOKEN",
  "PERDURE_TOKEN",
  "PERDURE_STORE",
  "PERDURE_SECRET_*",
  "TEMPORAL_API_KEY",
  "TEMPORAL_TLS_CLIENT_KEY_DATA",
];

/** A sandboxed command needs no approval, so it sees no variable that is named like a secret. */
const LIKE_SECRETS = ["*TOKEN", "*SECRET*", "*PASSWORD*", "*_KEY", "*APIKEY", "*CREDENTIALS"];

/**
 * Git runs this with the path of the message to edit. It accepts the message that a rebase, merge, cherry-pick or revert
 * has prepared, and no other: `true` would let a bare `git commit` through with whatever a hook or a template wrote.
 */
const GIT_EDITOR =
  'edit() { for step in rebase-merge rebase-apply MERGE_HEAD CHERRY_PICK_HEAD REVERT_HEAD; do test -e "${1%/*}/$step" && return; done; false; }; edit';

/** Nobody is at a terminal, so a program that wants an editor fails rather than hangs. */
const UNATTENDED = {
  PAGER: "cat",
  GIT_PAGER: "cat",
  GH_PAGER: "cat",
  MANPAGER: "cat",
  AWS_PAGER: "",
  EDITOR: "false",
  VISUAL: "false",
  GIT_EDITOR,
  GIT_SEQUENCE_EDITOR: "false",
  GIT_MERGE_AUTOEDIT: "no",
  GIT_TERMINAL_PROMPT: "0",
  TERM: "dumb",
};

const isAmong = (patterns: string[], name: string): boolean =>
  patterns.some((pattern) => matchesWildcard(pattern.toUpperCase(), name.toUpperCase()));

/**
 * The turn's environment, less the providers' keys and Perdure's own secrets. A guest has its image's variables, so it
 * gets only those that the settings name. A server's variables are not its users', so they get only the system's besides.
 */
export function commandEnvironment(
  { env, settings, scratch, user }: SessionContext,
  inGuest: boolean,
): Record<string, string> {
  const { enabled, variables } = settings.sandbox;
  const isHarmless = (name: string): boolean =>
    user === undefined ? !isAmong(LIKE_SECRETS, name) : isSystemVariable(name);
  const isPassed = (name: string): boolean =>
    !isAmong(WITHHELD, name) && (!enabled || isAmong(variables, name) || (!inGuest && isHarmless(name)));
  const passed = Object.entries(env).filter(
    (entry): entry is [string, string] => entry[1] !== undefined && isPassed(entry[0]),
  );
  return { ...Object.fromEntries(passed), ...UNATTENDED, [SCRATCH_VARIABLE]: scratch };
}
