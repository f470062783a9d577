import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { JsonTraceSerializer, ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import { type Resource, resourceFromAttributes } from "@opentelemetry/resources";
import { CONTENT_ATTRIBUTES, type Span } from "../../../core/traces/span.ts";
import type { Collector } from "./collector.ts";

type ReadableSpan = Parameters<typeof JsonTraceSerializer.serializeRequest>[0][number];

const FORMATS = {
  "http/protobuf": { serializer: ProtobufTraceSerializer, type: "application/x-protobuf" },
  "http/json": { serializer: JsonTraceSerializer, type: "application/json" },
};
const KIND = { internal: 0, client: 2 } as const;
const STATUS = { unset: 0, error: 2 } as const;
const SAMPLED = 1;
const CONTENT = new Set<string>(CONTENT_ATTRIBUTES);

function hrTime(ms: number): [seconds: number, nanoseconds: number] {
  return [Math.floor(ms / 1000), Math.round((ms % 1000) * 1e6)];
}

function readable(span: Span, resource: Resource, withContent: boolean): ReadableSpan {
  const { traceId, spanId, parentId, kind, status, start, end = start } = span;
  const attributes = {
    ...Object.fromEntries(Object.entries(span.attributes).filter(([name]) => withContent || !CONTENT.has(name))),
    ...(withContent && { "perdure.label": span.label }),
    "perdure.kind": kind,
    "perdure.status": status,
  };
  const message = (withContent && span.attributes["perdure.error.message"]) || span.attributes["error.type"];
  return {
    name: span.name,
    kind: kind === "model" ? KIND.client : KIND.internal,
    spanContext: () => ({ traceId, spanId, traceFlags: SAMPLED }),
    parentSpanContext: parentId ? { traceId, spanId: parentId, traceFlags: SAMPLED } : undefined,
    startTime: hrTime(start),
    endTime: hrTime(end),
    duration: hrTime(end - start),
    ended: true,
    status: status === "error" ? { code: STATUS.error, message } : { code: STATUS.unset },
    attributes,
    resource,
    instrumentationScope: { name: "perdure" },
    links: [],
    events: [],
    droppedAttributesCount: 0,
    droppedEventsCount: 0,
    droppedLinksCount: 0,
  };
}

/** Sends spans in one request, and returns its HTTP status. Throws if the collector gives none. */
export async function postSpans(collector: Collector, spans: Span[], signal: AbortSignal): Promise<number> {
  const { url, protocol, withContent } = collector;
  const { serializer, type } = FORMATS[protocol];
  const resource = resourceFromAttributes(collector.resource);
  const plain = serializer.serializeRequest(spans.map((span) => readable(span, resource, withContent))) ?? "";
  const body = collector.gzip ? await promisify(gzip)(plain) : plain;
  const headers = { ...collector.headers, "content-type": type, ...(collector.gzip && { "content-encoding": "gzip" }) };
  const [ca, cert, key] = await Promise.all(
    [collector.tls.ca, collector.tls.cert, collector.tls.key].map((path) => (path ? readFile(path) : undefined)),
  );
  const send = url.protocol === "https:" ? httpsRequest : httpRequest;
  const request = send(url, { method: "POST", headers, signal, timeout: collector.timeoutMs, ca, cert, key });
  request.on("timeout", () => request.destroy(new Error(`No answer within ${collector.timeoutMs} ms`)));
  // The status is all that counts, so a fault after it is no fault.
  request.on("error", () => {}).end(body);
  const [response] = (await once(request, "response")) as [IncomingMessage];
  return response.resume().statusCode ?? 0;
}
