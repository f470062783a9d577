import { once } from "node:events";
import { createServer } from "node:http";
import { gunzipSync } from "node:zlib";
import type { SessionEvent } from "../../core/events.ts";
import { NO_USAGE } from "../../core/usage.ts";
import { finalizers, stopServer } from "../support/basics.ts";

export const TRACE_ID = "0123456789abcdef0123456789abcdef";

/** Numbers events from 1, a second apart. */
export const logOf = (...bodies: object[]) =>
  bodies.map((body, index) => ({ seq: index + 1, at: (index + 1) * 1000, ...body })) as SessionEvent[];

export const begins = (turn: number, runId = `run${turn}`, traceId = TRACE_ID) => ({
  type: "session",
  state: "running",
  turn,
  runId,
  traceId,
});
export const stops = (turn: number, state = "completed", more = {}) => ({
  type: "session",
  state,
  turn,
  runId: `run${turn}`,
  text: "",
  value: null,
  error: null,
  usage: NO_USAGE,
  ...more,
});
export const replies = (more = {}) => ({
  type: "provider_metadata",
  id: "m",
  provider: "anthropic",
  model: "big",
  purpose: "reply",
  response: { id: "r", finishReason: "end_turn" },
  tokens: { inputTokens: 10, outputTokens: 5, cacheReadTokens: 100, cacheWriteTokens: 20 },
  cost: 0.25,
  durationMs: 400,
  attempts: 1,
  ...more,
});
export const call = (id: string, more = {}) => ({
  type: "tool_call",
  id,
  name: "read_file",
  summary: id,
  arguments: { path: "private.txt" },
  ...more,
});
export const script = (id: string) =>
  call(id, { name: "execute_code", script: { language: "typescript", source: "private()" } });
export const result = (id: string, more = {}) => ({
  type: "tool_result",
  id,
  name: "read_file",
  summary: id,
  ok: true,
  preview: "private",
  bytes: 1000,
  durationMs: 30,
  attempts: 1,
  ...more,
});
export const retry = (id: string, more = {}) => ({
  type: "retry",
  id,
  target: "tool",
  attempt: 1,
  kind: "injected",
  cause: "Injected fault",
  nextAttemptAt: 0,
  ...more,
});

/** An OTLP receiver on loopback. `answer` is the status that it gives, or "silence"; it keeps only what it accepts. */
export async function serveCollector() {
  const collector = {
    url: "",
    answer: 200 as number | "silence",
    refused: 0,
    requests: [] as { path: string; headers: Record<string, unknown>; body: Buffer }[],
    /** Those sent as JSON, with their attributes as an object. */
    spans: () =>
      collector.requests
        .flatMap(({ body }) => JSON.parse(body.toString()).resourceSpans)
        .flatMap(({ resource, scopeSpans }) =>
          scopeSpans[0].spans.map((span: any) => ({ ...span, attributes: flat(span), resource: flat(resource) })),
        ),
  };
  const flat = ({ attributes }: any) =>
    Object.fromEntries(attributes.map(({ key, value }: any) => [key, Object.values(value)[0]]));
  const server = createServer(async (request, response) => {
    const raw = Buffer.concat(await request.toArray());
    const body = request.headers["content-encoding"] === "gzip" ? gunzipSync(raw) : raw;
    if (collector.answer === 200) collector.requests.push({ path: request.url!, headers: request.headers, body });
    else collector.refused++;
    if (collector.answer !== "silence") response.writeHead(collector.answer).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  collector.url = `http://127.0.0.1:${(server.address() as { port: number }).port}`;
  finalizers.push(() => stopServer(server));
  return collector;
}
