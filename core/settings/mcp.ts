import { z } from "zod";
import { isJsonObject, type JsonObject } from "../json.ts";
import { callLimitFields } from "./limits.ts";
import { squash } from "./spelling.ts";

const word = z.string().trim().min(1);
const patterns = z.array(word);
const scalar = z.union([z.string(), z.number(), z.boolean()], "Expected text").transform(String);
const flag = z.union([z.boolean(), z.stringbool()], "Expected true or false");
const unquoted = (value: unknown): unknown =>
  typeof value === "string" && /^\s*\d+(\.\d+)?\s*$/.test(value) ? Number(value) : value;
/** Timers overflow after 24 days. */
const MAX_SECONDS = 2_000_000;
const seconds = z.preprocess(unquoted, z.number().positive().max(MAX_SECONDS));

const fields = z.strictObject({
  type: z.enum(["stdio", "http", "sse"]).optional(),
  enabled: flag.default(true),

  command: word.optional(),
  args: z.array(scalar).default([]),
  env: z.record(z.string(), scalar).default({}),
  env_file: word.optional(),
  cwd: word.optional(),

  url: word.optional(),
  headers: z.record(z.string(), scalar).default({}),
  bearer_token: word.optional(),
  oauth: z
    .strictObject({
      grant: z.enum(["authorization_code", "client_credentials"]).optional(),
      issuer: word.optional(),
      client_id: word.optional(),
      client_secret: word.optional(),
      private_key: word.optional(),
      client_metadata_url: word.optional(),
      /** These four are for a company's identity provider, which vouches for the user that the ID token names. */
      id_token: word.optional(),
      idp_token_url: word.optional(),
      idp_client_id: word.optional(),
      idp_client_secret: word.optional(),
      scope: word.optional(),
      callback_port: z.preprocess(unquoted, z.int().min(1).max(65_535)).optional(),
    })
    .optional(),

  /** Patterns over the server's own names for its tools. */
  tools: patterns.optional(),
  disabled_tools: patterns.default([]),
  safe_to_repeat: z
    .union([flag, patterns], "Expected true, false or a list of tool names")
    .transform((value) => (Array.isArray(value) ? value : value ? ["*"] : []))
    .default([]),
  /** Whether `readOnlyHint` and `idempotentHint` decide approval and recovery. */
  trust_hints: flag.default(false),
  /** Whether sessions with the same configuration, workspace and credentials use one connection. */
  shared: flag.default(false),
  ...callLimitFields,

  start_timeout_seconds: seconds.default(30),
  timeout_seconds: seconds.default(300),
  idle_seconds: seconds.default(300),
});

export type McpServer = z.output<typeof fields>;

/** Whether a worker gets this server's tokens by itself, with no login by a person. */
export function isUnattended({ oauth }: McpServer): boolean {
  return oauth?.grant === "client_credentials" || oauth?.id_token !== undefined;
}

/** Keys of other clients whose values `translate` rewrites. */
const TRANSLATED = ["disabled", "timeout", "bearer_token_env_var"];

/** From each spelling that clients use, in lower case and without `_` or `-`, to the setting's name. */
const SPELLINGS = new Map<string, string>([
  ...[...Object.keys(fields.shape), ...Object.keys(fields.shape.oauth.unwrap().shape), ...TRANSLATED].map(
    (key) => [squash(key), key] as const,
  ),
  ...Object.entries({
    type: ["transport", "transporttype", "protocol"],
    enabled: ["enable"],
    env: ["environment"],
    cwd: ["workingdir"],
    url: ["baseurl", "serverurl", "httpurl"],
    headers: ["httpheaders"],
    bearer_token: ["token"],
    scope: ["scopes"],
    grant: ["granttype"],
    tools: ["includetools", "enabledtools", "allowedtools"],
    disabled_tools: ["excludetools"],
    start_timeout_seconds: ["startuptimeoutsec"],
    timeout_seconds: ["tooltimeoutsec"],
  }).flatMap(([key, spellings]) => spellings.map((spelling) => [spelling, key] as const)),
]);

/** Whether these keys lead to one of a server's arguments, variables or headers, which are text. */
export function isServerText(keys: readonly string[]): boolean {
  return ["command", "args", "env", "headers"].includes(SPELLINGS.get(squash(keys.at(-2) ?? "")) ?? "");
}

/** Keys of other clients that mean nothing here. Their approvals are not taken over: policy decides. */
const IGNORED = /^(name|description|auth|autoapprove|alwaysallow|trust|dev|gallery|version|source|\$?comment)$/;

const TRANSPORTS: Record<string, string> = { local: "stdio", remote: "http", streamablehttp: "http" };

function respell(entry: JsonObject): JsonObject {
  const kept = Object.entries(entry).filter(([key, value]) => value !== null && !IGNORED.test(squash(key)));
  return Object.fromEntries(kept.map(([key, value]) => [SPELLINGS.get(squash(key)) ?? key, value]));
}

export function wordsOf(commandLine: string): string[] {
  const words = commandLine.match(/(?:"[^"]*"|'[^']*'|\\ |\S)+/g) ?? [];
  return words.map((part) => part.replace(/"([^"]*)"|'([^']*)'|\\( )/g, "$1$2$3"));
}

/** Text that may be one path with spaces stays whole, until the worker can look whether that file exists. */
function splitCommand(line: string): string[] {
  const mayBePath = /^[^\s"']*\//.test(line) && !/\s[-/.~$]|\s\S+\.([cm]?[jt]s|py)$|\\ /.test(line);
  return mayBePath ? [line] : wordsOf(line);
}

/**
 * Some clients count `timeout` in seconds and some in milliseconds. A limit that is too short cuts off a call that may
 * have acted, so a value counts as milliseconds only if nobody would have meant it as seconds.
 */
function secondsOf(timeout: number): number {
  const isHours = timeout % 3600 === 0 && timeout <= 86_400;
  const isMilliseconds = (timeout > 3600 && timeout % 1000 === 0 && !isHours) || timeout > MAX_SECONDS;
  return Math.min(isMilliseconds ? timeout / 1000 : timeout, MAX_SECONDS);
}

/** Rewrites an entry of another client in Perdure's terms. Unknown keys stay, so that the schema reports them. */
function translate(entry: unknown): unknown {
  if (!isJsonObject(entry)) return entry;
  const { disabled, timeout, bearer_token_env_var: tokenVariable, ...server } = respell(entry);
  if (disabled !== undefined) {
    const { data: isOff } = flag.safeParse(disabled);
    server.enabled = isOff === undefined ? disabled : !isOff;
  }
  if (timeout) server.timeout_seconds ??= secondsOf(Number(timeout)) || timeout;
  if (typeof tokenVariable === "string") server.bearer_token ??= `\${${tokenVariable}}`;
  if (typeof server.type === "string") server.type = TRANSPORTS[squash(server.type)] ?? squash(server.type);
  if (typeof server.oauth === "boolean") delete server.oauth;
  if (isJsonObject(server.oauth)) {
    const { enabled: _, ...oauth } = respell(server.oauth);
    server.oauth = Array.isArray(oauth.scope) ? { ...oauth, scope: oauth.scope.join(" ") } : oauth;
  }
  const words = typeof server.command === "string" && !server.args ? splitCommand(server.command) : server.command;
  if (!Array.isArray(words)) return server;
  return { ...server, command: words[0], args: words.slice(1).concat(server.args ?? []) };
}

/** As `translate`, without the keys that only the entry's own client knows. */
export function translateForeignServer(entry: unknown): unknown {
  const server = translate(entry);
  if (!isJsonObject(server)) return server;
  const pick = (object: JsonObject, shape: object): JsonObject =>
    Object.fromEntries(Object.entries(object).filter(([key]) => Object.hasOwn(shape, key)));
  if (isJsonObject(server.oauth)) server.oauth = pick(server.oauth, fields.shape.oauth.unwrap().shape);
  return pick(server, fields.shape);
}

function transportProblem({ type, command, url, enabled }: McpServer): string | undefined {
  if (!enabled) return undefined;
  if (command && url) return 'Give "command" or "url", not both';
  if (type === "stdio" && !command) return 'A stdio server needs "command"';
  if (type && type !== "stdio" && !url) return `An ${type} server needs "url"`;
  if (!command && !url) return 'Give "command" for a local server or "url" for a remote one';
  if (url && !/^(https?:\/\/|\$\{)/i.test(url)) return '"url" must start with http:// or https://';
  return undefined;
}

function oauthProblem({ oauth = {}, enabled }: McpServer): string | undefined {
  const { grant, client_id, client_secret, private_key, id_token, idp_token_url, idp_client_id } = oauth;
  if (!enabled) return undefined;
  if (id_token && !(client_id && idp_token_url && idp_client_id)) {
    return '"oauth.id_token" needs "client_id", "idp_token_url" and "idp_client_id" beside it';
  }
  if (grant === "client_credentials" && !(client_id && (client_secret || private_key))) {
    return 'The grant client_credentials needs "client_id", and "client_secret" or "private_key"';
  }
  if (private_key && !id_token && grant !== "client_credentials") {
    return '"oauth.private_key" needs "grant: client_credentials" beside it';
  }
  return undefined;
}

export const mcpServer = z.preprocess(
  translate,
  fields.superRefine((server, context) => {
    const message = transportProblem(server) ?? oauthProblem(server);
    if (message) context.addIssue({ code: "custom", message });
  }),
);

export const mcpSettings = {
  mcp_servers: z.record(z.string().min(1), mcpServer).default({}),
};
