import { resolve } from "node:path";
import { Hono } from "hono";
import { cors } from "hono/cors";
import { z } from "zod";
import { realPath } from "../../core/host/files/real-path.ts";
import { packageVersion } from "../../core/host/paths.ts";
import type { Perdure } from "../index.ts";
import { checkSite } from "./access.ts";
import { addAiSdkRoutes } from "./ai-sdk/routes.ts";
import { Api } from "./api.ts";
import { addCommandRoutes } from "./command-routes.ts";
import type { ServerContext } from "./context.ts";
import { addEmitRoute } from "./emit-route.ts";
import { reportFault, statusOf, TooManyRequests } from "./errors.ts";
import { addFileRoutes } from "./file-routes.ts";
import { addHistoryRoutes } from "./history-routes.ts";
import { addMcpRoutes } from "./mcp-routes.ts";
import { openApiDocument } from "./openapi.ts";
import { checkHandlerOptions, type HandlerOptions } from "./options.ts";
import { addQueryRoutes } from "./query-routes.ts";
import { UserLimits } from "./rate-limit.ts";
import { addJobRoutes } from "./job-routes.ts";
import { addScriptRoutes } from "./script-routes.ts";
import { addSessionRoutes } from "./session-routes.ts";
import { createSignIn } from "./sign-in.ts";
import { addTurnRoutes } from "./turn-routes.ts";

/**
 * Checks the configuration and starts the local stack first, so that no request meets a fault in either. `hostNames`
 * are those that the server goes by. Without them the Host is not checked, since another server has let it in.
 */
export async function createApp(
  perdure: Perdure,
  given: HandlerOptions,
  hostNames?: string[],
): Promise<{ app: Hono; context: ServerContext; warnings: string[] }> {
  const checked = checkHandlerOptions(given);
  const { configFile, mcpConfig, settings, confirmTrust, yes = false, origins = [], basePath = "" } = checked;
  const sources = { workspace: checked.workspace, configFile: configFile && resolve(configFile), mcpConfig, settings };
  const { workspace, warnings, modelError } = await perdure.outlook({ ...sources, confirmTrust });
  if (modelError) throw modelError;
  const signIn = await createSignIn(checked);
  await perdure.warmUp();

  const hasUsers = checked.jwt !== undefined || checked.authenticate !== undefined;
  const workspaces = hasUsers ? realPath(checked.workspaces ?? (await perdure.workspacesFolder())) : undefined;
  const served = { perdure, workspace, workspaces, options: { ...sources, workspace }, yes };
  const app = new Hono().basePath(basePath);
  const api = new Api(app, { served, signIn, limits: new UserLimits(checked.rateLimit), basePath });
  const context = { ...served, api };

  app.use((http, next) => {
    const { req } = http;
    http.header("X-Content-Type-Options", "nosniff");
    const origin = req.header("origin");
    const host = req.header("host") ?? new URL(req.url).host;
    checkSite(host, origins.includes(origin ?? "") ? undefined : origin, hostNames);
    return next();
  });
  if (origins.length > 0) {
    const exposeHeaders = ["Retry-After", "Content-Disposition", "Mcp-Session-Id"];
    app.use(cors({ origin: origins, credentials: true, exposeHeaders, maxAge: 600 }));
  }
  answerFaults(app, api);
  addRoutes(context, basePath);
  addMcpRoutes(context, { hasPage: hostNames !== undefined });
  return { app, context, warnings };
}

function answerFaults(app: Hono, api: Api): void {
  app.notFound(async (http) => {
    throw await api.refuse(http);
  });
  app.onError((error, http) => {
    const status = statusOf(error);
    if (status === 401) http.header("WWW-Authenticate", "Bearer");
    if (error instanceof TooManyRequests) http.header("Retry-After", String(error.waitSeconds));
    return http.json({ error: reportFault(error, http) }, status);
  });
}

function addRoutes(context: ServerContext, basePath: string): void {
  const { api } = context;
  api.route(
    {
      name: "health",
      method: "get",
      path: "/health",
      summary: "Whether the server is up",
      access: "public",
      returns: z.object({ status: z.literal("ok") }),
    },
    () => ({ status: "ok" }),
  );
  api.route(
    {
      name: "openapi",
      method: "get",
      path: "/openapi.json",
      summary: "This document",
      access: "user",
      returns: z.looseObject({}),
    },
    () => openApiDocument(api.routes, packageVersion(), basePath),
  );
  api.route(
    {
      name: "me",
      method: "get",
      path: "/me",
      summary: "Who the caller is, and what they may do",
      access: "user",
      returns: z.object({ user: z.string().nullable(), approver: z.boolean(), operator: z.boolean() }),
    },
    ({ caller: { user, isApprover } }) => ({ user: user ?? null, approver: isApprover, operator: user === undefined }),
  );
  addTurnRoutes(context);
  addSessionRoutes(context);
  addScriptRoutes(context);
  addJobRoutes(context);
  addQueryRoutes(context);
  addHistoryRoutes(context);
  addEmitRoute(context);
  addCommandRoutes(context);
  addFileRoutes(context);
  addAiSdkRoutes(context);
}
