import { once } from "node:events";
import { createServer } from "node:http";
import { type AddressInfo, isIPv6 } from "node:net";
import { resolve } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { z } from "zod";
import { codeOf, describeError, messageOf, UsageError } from "../../core/errors.ts";
import { createLogger } from "../../core/host/logger.ts";
import { packageVersion } from "../../core/host/paths.ts";
import type { Perdure, SettingsOptions } from "../index.ts";
import { mountWebPage } from "./page-routes.ts";
import { hostName } from "../same-site.ts";
import { checkSite } from "./access.ts";
import { Api } from "./api.ts";
import type { ServerContext } from "./context.ts";
import { statusOf } from "./errors.ts";
import { openApiDocument } from "./openapi.ts";
import { addScriptRoutes } from "./script-routes.ts";
import { addSessionRoutes } from "./session-routes.ts";
import { addTurnRoutes } from "./turn-routes.ts";

const MAX_CONNECTIONS = 2000;

interface ServeOptions extends SettingsOptions {
  token: string;
  /** Default: 127.0.0.1. */
  host?: string;
  /** Default: a free one. */
  port?: number;
  /** Names that clients may use for the server, besides `localhost` and its addresses. */
  allowedHosts?: string[];
  yes?: boolean;
}

export interface HttpServer {
  url: string;
  /** What was noticed about the configuration. */
  warnings: string[];
  /** Drops its connections. Their turns go on. */
  close(): Promise<void>;
}

/** Checks the configuration and starts the local stack before it listens, so that no request meets a fault in either. */
export async function serveHttp(perdure: Perdure, serving: ServeOptions): Promise<HttpServer> {
  const { token, host = "127.0.0.1", port = 0, allowedHosts = [], yes = false, confirmTrust, ...given } = serving;
  const { workspace, warnings, modelError } = await perdure.outlook({ ...given, confirmTrust });
  if (modelError) throw modelError;
  const options = { ...given, workspace, configFile: given.configFile && resolve(given.configFile) };
  await perdure.warmUp();

  const names = [host, ...allowedHosts].flatMap((name) => hostName(name) ?? []);
  const app = createApp({ perdure, workspace, options, yes }, token, names);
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

function createApp(served: Omit<ServerContext, "api">, token: string, names: string[]): Hono {
  const app = new Hono();
  const api = new Api(app, token);
  const context = { ...served, api };
  const log = createLogger();

  app.use((http, next) => {
    http.header("X-Content-Type-Options", "nosniff");
    checkSite(http.req.header("host") ?? "", http.req.header("origin"), names);
    return next();
  });
  app.notFound((http) => {
    throw api.refuse(http);
  });
  app.onError((error, http) => {
    const status = statusOf(error);
    if (status === 401) http.header("WWW-Authenticate", "Bearer");
    if (status !== 500) return http.json({ error: describeError(error) }, status);
    if (!http.req.raw.signal.aborted) log.error({ error, route: http.req.path }, "A request failed");
    return http.json({ error: { name: "InternalError", message: "The server failed. Its log says why." } }, status);
  });

  const health = z.object({ status: z.literal("ok") });
  api.route(
    {
      name: "health",
      method: "get",
      path: "/health",
      summary: "Whether the server is up",
      returns: health,
      open: true,
    },
    () => ({ status: "ok" }),
  );
  api.route(
    { name: "openapi", method: "get", path: "/openapi.json", summary: "This document", returns: z.looseObject({}) },
    () => openApiDocument(api.routes, packageVersion()),
  );
  addTurnRoutes(context);
  addSessionRoutes(context);
  addScriptRoutes(context);
  mountWebPage(app, context);
  return app;
}
