import type { Perdure } from "../index.ts";
import { createApp } from "./app.ts";
import type { HandlerOptions } from "./options.ts";

/** The routes of `perdure serve` as a fetch handler, for a server of one's own. It has no web page. */
export async function createHandler(
  perdure: Perdure,
  options: HandlerOptions,
): Promise<(request: Request) => Promise<Response>> {
  const { app, warnings } = await createApp(perdure, options);
  for (const warning of warnings) process.emitWarning(warning, "PerdureWarning");
  return async (request) => app.fetch(request);
}
