import { once } from "node:events";
import { type Command, InvalidArgumentError } from "commander";
import { UsageError } from "../../../core/errors.ts";
import type { HandlerOptions } from "../../http/index.ts";
import { type ConfigFlags, parseAmount, parsePort, settingsOptionsOf, withClient, withConfigFlags } from "../flags.ts";
import { print, printJson, remark } from "../../terminal/io.ts";

interface ServeFlags extends ConfigFlags {
  port: number;
  host: string;
  allowHost?: string[];
  allowOrigin?: string[];
  yes?: boolean;
  jwtIssuer?: string;
  jwtAudience?: string;
  jwksUrl?: string;
  userClaim?: string;
  rolesClaim?: string;
  approverRole?: string;
  workspaces?: string;
  rateLimit?: number;
}

/** Node takes an empty host for every interface. */
function parseHost(text: string): string {
  if (text.trim()) return text.trim().replace(/^\[|\]$/g, "");
  throw new InvalidArgumentError("Give an address, such as 127.0.0.1.");
}

function usersOf(flags: ServeFlags): HandlerOptions {
  const { jwtIssuer: issuer, jwtAudience: audience, jwksUrl, userClaim, rolesClaim } = flags;
  const { approverRole, workspaces, rateLimit } = flags;
  const given = [issuer, audience, jwksUrl, userClaim, rolesClaim, approverRole, workspaces, rateLimit];
  if (given.every((value) => value === undefined)) return {};
  if (!issuer || !audience) throw new UsageError("Users sign in with JWTs. Give both --jwt-issuer and --jwt-audience.");
  return { jwt: { issuer, audience, jwksUrl, userClaim, rolesClaim }, approverRole, workspaces, rateLimit };
}

export function registerServeCommand(program: Command): void {
  const command = program
    .command("serve")
    .description("serve a workspace's sessions over HTTP")
    .option("--port <n>", "the port; 0 picks a free one", parsePort, 8080)
    .option("--host <address>", "the address to listen on", parseHost, "127.0.0.1")
    .option("--allow-host <name...>", "a name that clients use for this server, besides localhost")
    .option("--allow-origin <origin...>", "another site whose pages may call this server")
    .option("-y, --yes", "in requests' turns, approve all that policy does not deny")
    .option("--json", "print the address as JSON")
    .optionsGroup("Users:")
    .option("--jwt-issuer <url>", "let in the users whose tokens this issuer has signed")
    .option("--jwt-audience <name>", "the audience that their tokens must name")
    .option("--jwks-url <url>", "the issuer's keys (default: found through its OpenID configuration)")
    .option("--user-claim <name>", "the claim that names the user (default: sub)")
    .option("--roles-claim <name>", "the claim that lists their roles (default: roles)")
    .option("--approver-role <name>", "the role that can approve calls (default: approver)")
    .option("--workspaces <dir>", "the folder of their workspaces (default: workspaces in the home)")
    .option("--rate-limit <n>", "requests a minute for each (default 600, 0 for none)", parseAmount);
  withConfigFlags(command).action((flags: ServeFlags) =>
    withClient(flags, async (perdure) => {
      const users = usersOf(flags);
      // The home may hold a token that was generated for a server with no users. Its holder must not become their operator.
      const hasOperator = !users.jwt || process.env.PERDURE_TOKEN?.trim();
      const { token, file } = hasOperator ? (await import("../../http/access.ts")).loadToken(process.env) : {};
      const { port, host, allowHost: allowedHosts, allowOrigin: origins, yes } = flags;
      const options = { ...settingsOptionsOf(flags), ...users, token, port, host, allowedHosts, origins, yes };
      const server = await (await import("../../http/server.ts")).serveHttp(perdure, options);
      const stopped = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
      for (const warning of server.warnings) remark(warning, "yellow");
      if (file) remark(`Token: ${token} (kept in ${file})`);
      // A token that the user chose may be used elsewhere too, so it stays out of logs.
      const signIn = token === undefined ? "" : `#token=${file ? encodeURIComponent(token) : "$PERDURE_TOKEN"}`;
      remark(`Page: ${server.url}/${signIn}`);
      if (flags.json) printJson({ url: server.url }, true);
      else print(`Listening on ${server.url}`);
      await stopped;
      await server.close();
    }),
  );
}
