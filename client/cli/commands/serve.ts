import { once } from "node:events";
import { type Command, InvalidArgumentError } from "commander";
import { type ConfigFlags, parsePort, settingsOptionsOf, withClient, withConfigFlags } from "../flags.ts";
import { print, printJson, remark } from "../../terminal/io.ts";

interface ServeFlags extends ConfigFlags {
  port: number;
  host: string;
  allowHost?: string[];
  yes?: boolean;
}

/** Node takes an empty host for every interface. */
function parseHost(text: string): string {
  if (text.trim()) return text.trim().replace(/^\[|\]$/g, "");
  throw new InvalidArgumentError("Give an address, such as 127.0.0.1.");
}

export function registerServeCommand(program: Command): void {
  const command = program
    .command("serve")
    .description("serve a workspace's sessions over HTTP")
    .option("--port <n>", "the port; 0 picks a free one", parsePort, 8080)
    .option("--host <address>", "the address to listen on", parseHost, "127.0.0.1")
    .option("--allow-host <name...>", "a name that clients use for this server, besides localhost")
    .option("-y, --yes", "in requests' turns, approve all that policy does not deny")
    .option("--json", "print the address as JSON");
  withConfigFlags(command).action((flags: ServeFlags) =>
    withClient(flags, async (perdure) => {
      const { token, file } = (await import("../../http/access.ts")).loadToken(process.env);
      const { port, host, allowHost: allowedHosts, yes } = flags;
      const options = { ...settingsOptionsOf(flags), token, port, host, allowedHosts, yes };
      const server = await (await import("../../http/index.ts")).serveHttp(perdure, options);
      const stopped = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);
      for (const warning of server.warnings) remark(warning, "yellow");
      if (file) remark(`Token: ${token} (kept in ${file})`);
      // A token that the user chose may be used elsewhere too, so it stays out of logs.
      remark(`Page: ${server.url}/#token=${file ? encodeURIComponent(token) : "$PERDURE_TOKEN"}`);
      if (flags.json) printJson({ url: server.url }, true);
      else print(`Listening on ${server.url}`);
      await stopped;
      await server.close();
    }),
  );
}
