import { unescape } from "node:querystring";
import { UsageError } from "../../../core/errors.ts";
import type { Environment } from "../../../core/host/paths.ts";

// OpenTelemetry's own exporters read `process.env`. That is the worker's, so they would add one user's headers to
// another's requests. These settings come from the turn's environment alone.

const DEFAULT_ENDPOINT = "http://localhost:4318";
const DEFAULT_TIMEOUT_MS = 10_000;

export interface Collector {
  url: URL;
  protocol: "http/protobuf" | "http/json";
  headers: Record<string, string>;
  gzip: boolean;
  timeoutMs: number;
  /** Paths of PEM files. */
  tls: { ca?: string; cert?: string; key?: string };
  resource: Record<string, string>;
  withContent: boolean;
}

/** Undefined if the environment asks for no export. */
export function collectorOf(env: Environment): Collector | undefined {
  const read = (name: string): string | undefined => env[`OTEL_${name}`]?.trim() || undefined;
  const word = (name: string): string => read(name)?.toLowerCase() ?? "";
  const option = (name: string): string | undefined =>
    read(`EXPORTER_OTLP_TRACES_${name}`) ?? read(`EXPORTER_OTLP_${name}`);

  const exporters = word("TRACES_EXPORTER");
  const isAsked = exporters ? exporters.split(/\s*,\s*/).includes("otlp") : option("ENDPOINT") !== undefined;
  if (!isAsked || word("SDK_DISABLED") === "true") return undefined;

  const base = (read("EXPORTER_OTLP_ENDPOINT") ?? DEFAULT_ENDPOINT).replace(/\/+$/, "");
  const address = read("EXPORTER_OTLP_TRACES_ENDPOINT") ?? `${base}/v1/traces`;
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address))
    throw new UsageError(`The OTLP endpoint is not an http or https address. Give one such as ${DEFAULT_ENDPOINT}.`);
  const protocol = option("PROTOCOL")?.toLowerCase() ?? "http/protobuf";
  if (protocol !== "http/protobuf" && protocol !== "http/json")
    throw new UsageError(`The OTLP protocol "${protocol}" is not supported. Use http/protobuf or http/json.`);

  const resource = pairsOf(read("RESOURCE_ATTRIBUTES"));
  const timeout = Number(option("TIMEOUT"));
  return {
    url: new URL(address),
    protocol,
    headers: { ...pairsOf(read("EXPORTER_OTLP_HEADERS")), ...pairsOf(read("EXPORTER_OTLP_TRACES_HEADERS")) },
    gzip: option("COMPRESSION")?.toLowerCase() === "gzip",
    timeoutMs: timeout >= 1 && timeout < 2 ** 31 ? Math.round(timeout) : DEFAULT_TIMEOUT_MS,
    tls: { ca: option("CERTIFICATE"), cert: option("CLIENT_CERTIFICATE"), key: option("CLIENT_KEY") },
    resource: { ...resource, "service.name": read("SERVICE_NAME") ?? resource["service.name"] ?? "perdure" },
    withContent: ["true", "span_only", "span_and_event"].includes(
      word("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"),
    ),
  };
}

/** `a=1,b=two%20words` */
function pairsOf(list = ""): Record<string, string> {
  const pairs = list.split(",").flatMap((pair) => {
    const [name = "", ...value] = pair.split("=");
    return name.trim() && value.length > 0 ? [[unescape(name.trim()), unescape(value.join("=").trim())]] : [];
  });
  return Object.fromEntries(pairs) as Record<string, string>;
}
