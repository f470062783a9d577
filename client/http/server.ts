import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { codeOf, messageOf, UsageError } from "../../core/errors.ts";
import type { Perdure } from "../index.ts";
import { hostName } from "../same-site.ts";
import { createApp } from "./app.ts";
import type { HandlerOptions } from "./options.ts";
import { mountWebPage } from "./page-routes.ts";

const MAX_CONNECTIONS = 2000;

interface ServeOptions extends Omit<HandlerOptions, "basePath"> {
  /** Default: 127.0.0.1. */
  host?: string;
  /** Default: a free one. */
  port?: number;
  /** Names that clients may use for the server, besides `localhost` and its addresses. */
  allowedHosts?: string[];
}

export interface HttpServer {
  url: string;
  /** What was noticed about the configuration. */
  warnings: string[];
  /** Drops its connections. Their turns go on. */
  close(): Promise<void>;
}

export async function serveHttp(perdure: Perdure, serving: ServeOptions): Promise<HttpServer> {
  const { host = "127.0.0.1", port = 0, allowedHosts = [], ...options } = serving;
  const names = [host, ...allowedHosts].flatMap((name) => hostName(name) ?? []);
  const { app, context, warnings } = await createApp(perdure, options, names);
  mountWebPage(app, context);
  // The client's own downloads need the real `Request` and `Response`.
  const server = createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false }));
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(port, host), "listening").catch((error: unknown) => {
    const cause = codeOf(error) === "EADDRINUSE" ? "the port is in use" : messageOf(error);
    throw new UsageError(`Cannot listen on ${host}:${port}: ${cause}. Choose another --port or --host.`);
  });
  return {
    url: `http://${isIPv6(host) ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    warnings,
    async close(): Promise<void> {
      server.close();
      server.closeAllConnections();
      await once(server, "close");
    },
  };
}
