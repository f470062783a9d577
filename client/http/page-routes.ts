import { readFile } from "node:fs/promises";
import type { Hono } from "hono";
import { z } from "zod";
import { builtFile } from "../../core/host/paths.ts";
import { oneLine } from "../../core/text.ts";
import type { ServerContext } from "./context.ts";
import { HttpError } from "./errors.ts";
import { SAVED_TRACES, samples } from "./catalogue.ts";
import { addScorecardRoutes } from "./scorecard-routes.ts";

const ASSETS = {
  "/": ["index.html", "text/html"],
  "/page.js": ["page.js", "text/javascript"],
  "/page.css": ["page.css", "text/css"],
  "/icon.svg": ["icon.svg", "image/svg+xml"],
};

// With no Trusted Types policy allowed, the browser refuses to turn any string into markup.
const CONTENT_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

function readAsset(name: string): Promise<string> {
  return readFile(builtFile(`client/web/assets/${name}`), "utf8");
}

/** Adds the web page to the server. Its static assets need no token; all that gives data does. */
export function mountWebPage(app: Hono, context: ServerContext): void {
  for (const [path, [name = "", type]] of Object.entries(ASSETS)) {
    app.get(path, async (http) =>
      http.body(await readAsset(name), 200, {
        "Content-Type": `${type}; charset=utf-8`,
        "Content-Security-Policy": CONTENT_POLICY,
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-cache",
      }),
    );
  }

  const { api } = context;
  const sample = z.object({ title: z.string(), kind: z.enum(["prompt", "typescript"]), text: z.string() });
  api.route(
    {
      name: "listSamples",
      method: "get",
      path: "/samples",
      summary: "Sample tasks",
      access: "user",
      returns: z.array(sample),
    },
    samples,
  );

  const saved = z.object({ name: z.string(), title: z.string(), description: z.string() });
  api.route(
    {
      name: "listTraces",
      method: "get",
      path: "/traces",
      summary: "The bundled traces",
      access: "user",
      returns: z.array(saved),
    },
    () => SAVED_TRACES,
  );
  api.route(
    {
      name: "readTrace",
      method: "get",
      path: "/traces/:name",
      summary: "The spans of a bundled trace",
      access: "user",
      returns: z.array(z.looseObject({ spanId: z.string() })),
    },
    async ({ params: { name = "" } }) => {
      if (!SAVED_TRACES.some((trace) => trace.name === name))
        throw new HttpError(404, `There is no bundled trace "${oneLine(name)}". See GET /traces.`);
      const lines = (await readAsset(`${name}.jsonl`)).trim().split("\n");
      return lines.map((line): unknown => JSON.parse(line));
    },
  );
  addScorecardRoutes(context);
}
