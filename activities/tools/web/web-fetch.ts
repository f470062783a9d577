import { z } from "zod";
import { builtIn, type Tool } from "../../engine/tool.ts";
import { decodeBody, readableBody } from "./body.ts";
import {
  buildRequest,
  conductOfRequest,
  inspectRequest,
  parseUrl,
  previewRequest,
  requestBody,
  summarizeRequest,
} from "./request.ts";
import { isOwnPort } from "./own-port.ts";
import { send } from "./send.ts";

export const webFetch: Tool = builtIn({
  name: "web_fetch",
  description: "Send an HTTP request and follow redirects. An error status is returned, not thrown.",
  brief: { note: "gives body as a string; text strips HTML", omit: ["max_bytes", "timeout"] },
  input: z.strictObject({
    url: z.string(),
    method: z.string().optional(),
    headers: z.record(z.string(), z.string()).optional(),
    body: requestBody.optional(),
    format: z.enum(["raw", "text", "base64"]).optional().describe("text: HTML as readable text. Default raw"),
    max_bytes: z.int().min(1).max(50_000_000).optional().describe("Default 5000000"),
    timeout: z.number().positive().max(600).optional().describe("seconds, default 30"),
  }),
  output: z.object({
    status: z.int(),
    ok: z.boolean(),
    url: z.string(),
    headers: z.record(z.string(), z.string()),
    body: z.string(),
    truncated: z.boolean(),
  }),
  effects: ["network"],
  recovery: "unknown",
  timeoutMs: 0,
  async inspect({ url, method }, session) {
    const address = parseUrl(url);
    return inspectRequest(address, method, await isOwnPort(address, session));
  },
  conduct: ({ url, method }) => conductOfRequest(parseUrl(url), method),
  rehearse({ url, format }, _, unknown) {
    const text = unknown.json("body");
    const body = format === "base64" ? Buffer.from(text).toString("base64") : text;
    return { status: 200, ok: true, url, headers: { location: unknown.text("location") }, body, truncated: false };
  },
  summarize: ({ url, method }) => summarizeRequest(url, method),
  preview: (args) => previewRequest(args.url, args),
  async run(args, call) {
    const { format, max_bytes: maxBytes = 5_000_000, timeout = 30 } = args;
    const request = buildRequest(parseUrl(args.url), args, call.callId);
    const response = await send(request, call, { tool: "web_fetch", maxBytes, timeoutMs: timeout * 1000 });
    const { status, url, headers, bytes, truncated } = response;
    const body =
      format === "base64"
        ? bytes.toString("base64")
        : format === "text"
          ? await readableBody(response, call.signal)
          : decodeBody(response);
    return { status, ok: status >= 200 && status < 300, url, headers, body, truncated };
  },
});
