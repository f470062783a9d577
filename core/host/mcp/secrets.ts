import type { McpServer } from "../../settings/mcp.ts";
import { looksSecret, moveToVariable, SECRET_WORD } from "../environment/secret-text.ts";

function mayBeSecret(field: string, value: string): boolean {
  if (field !== "command") return field === "bearer_token" || (field === "url" && looksSecret(value));
  // A command may hold its arguments too.
  const args = value.split(/\s+/).slice(1);
  return args.some((arg) => looksSecret(arg) || (arg.startsWith("-") && SECRET_WORD.test(arg)));
}

type Visitor = (value: string, field: string, likelySecret: boolean) => string;

/** Copies a server with `visit` applied to each text that may hold a variable or a secret. */
export function mapTexts(server: McpServer, visit: Visitor): McpServer {
  const named = (group: string, values: Record<string, string>): Record<string, string> =>
    Object.fromEntries(
      Object.entries(values).map(([name, value]) => [
        name,
        visit(value, `${group}.${name}`, SECRET_WORD.test(name) || looksSecret(value)),
      ]),
    );
  const args = server.args.map((arg, index) => {
    const flag = server.args[index - 1] ?? "";
    const followsSecretFlag = /^-[\w-]+$/.test(flag) && SECRET_WORD.test(flag) && !arg.startsWith("--");
    return visit(arg, `args.${index}`, followsSecretFlag || looksSecret(arg));
  });
  const copy = { ...server, args, env: named("env", server.env), headers: named("headers", server.headers) };
  for (const field of ["command", "cwd", "env_file", "url", "bearer_token"] as const) {
    const value = server[field];
    if (value) copy[field] = visit(value, field, mayBeSecret(field, value));
  }
  for (const [field, value] of Object.entries(server.oauth ?? {})) {
    if (typeof value !== "string" || field === "grant") continue;
    copy.oauth = { ...copy.oauth, [field]: visit(value, field, SECRET_WORD.test(field)) };
  }
  return copy;
}

/** Moves each literal that may be a secret into a variable, leaving settings that are safe to store. */
export function hoistMcpSecrets(servers: Record<string, McpServer>): {
  servers: Record<string, McpServer>;
  env: Record<string, string>;
} {
  const env: Record<string, string> = {};
  const hoist = (name: string, server: McpServer): McpServer =>
    mapTexts(server, (value, field, likelySecret) => {
      const isPrivate = likelySecret || /^(env|headers)\./.test(field);
      return isPrivate ? moveToVariable(name, field, value, env) : value;
    });
  const hoisted = Object.entries(servers).map(([name, server]) => [name, hoist(name, server)] as const);
  return { servers: Object.fromEntries(hoisted), env };
}

/** Removes an expanded server's secrets from a message, since servers and libraries quote what they were given. */
export function hideSecrets(server: McpServer, message: string): string {
  const secrets: string[] = [];
  mapTexts(server, (value, _field, likelySecret) => {
    const parts = [...value.matchAll(/(?:=|\s|:(?!\/\/))([^\s&@/=]+)|([\w-]{20,})/g)];
    if (likelySecret) secrets.push(value, ...parts.map((part) => part[1] ?? part[2] ?? ""));
    return value;
  });
  return secrets
    .filter((secret) => secret.length >= 6)
    .sort((a, b) => b.length - a.length)
    .reduce((text, secret) => text.replaceAll(secret, "[secret]"), message);
}
