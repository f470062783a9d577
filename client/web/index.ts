import type { Hono } from "hono";
import type { ServerContext } from "../http/context.ts";

/**
 * Adds the web page to the server. What is added to `app` needs no token, so it is for static assets only. Routes that
 * give data are declared with `context.api.route`, and find their session with `servedSession`.
 */
export function mountWebPage(_app: Hono, _context: ServerContext): void {}
