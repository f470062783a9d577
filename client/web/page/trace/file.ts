import * as z from "zod/mini";
import type { Span, SpanAttributes } from "../../../../core/spans.ts";
import { oneLine, plural } from "../../../../core/text.ts";
import { CONTENT_ATTRIBUTES, SPAN_STATUSES } from "../../../../core/traces/span.ts";
import { save } from "../api.ts";

const MAX_MEGABYTES = 100;
const NAMED_LINES = 3;

const TEXTS = [...CONTENT_ATTRIBUTES, "error.type", "perdure.script.language"];
const NUMBERS: (keyof SpanAttributes)[] = [
  "gen_ai.usage.input_tokens",
  "gen_ai.usage.output_tokens",
  "perdure.cost",
  "perdure.attempts",
  "perdure.restarts",
];

const scalar = z.union([z.string(), z.number(), z.boolean(), z.null()]);
const time = z.number().check(z.gte(0), z.lte(8.64e15));
// Attributes that the page computes with must have their type. Others may hold whatever OpenTelemetry allows.
const attributes = z.catchall(
  z.object({
    ...Object.fromEntries(TEXTS.map((name) => [name, z.optional(z.string())])),
    ...Object.fromEntries(NUMBERS.map((name) => [name, z.optional(z.number())])),
  }),
  z.union([scalar, z.array(scalar)]),
);
const spanLine = z.object({
  spanId: z.string(),
  traceId: z.string(),
  parentId: z.optional(z.string()),
  kind: z.enum(["turn", "model", "script", "call", "attempt", "wait", "replay"]),
  name: z.string(),
  label: z.string(),
  start: time,
  end: z.optional(time),
  status: z.enum(SPAN_STATUSES),
  attributes,
} satisfies Record<keyof Span, z.ZodMiniType>);

export interface TraceFile {
  name: string;
  spans: Span[];
  /** Names the lines that were left out. */
  problem?: string;
}

/** The span on a line, or what is wrong with it. */
function readLine(line: string): Span | string {
  let value: unknown;
  try {
    value = JSON.parse(line);
  } catch {
    return "is not JSON";
  }
  const { data, error } = spanLine.safeParse(value);
  if (data) return (data.end ?? Infinity) < data.start ? "ends before it starts" : (data as unknown as Span);
  const field = error?.issues[0]?.path.join(".");
  return field ? `has no valid "${oneLine(field, 60)}"` : "is not an object";
}

/** Unlike `file.text()`, a FileReader obeys a byte order mark. */
function textOf(file: File): Promise<string> {
  const reader = new FileReader();
  reader.readAsText(file);
  return new Promise((resolve, reject) => {
    reader.onloadend = () => (reader.error ? reject(reader.error) : resolve(reader.result as string));
  });
}

/** Keeps every good line, since a trace whose last line was cut off is still worth reading. */
export async function readTraceFile(file: File): Promise<TraceFile> {
  if (file.size > MAX_MEGABYTES * 1e6)
    throw new Error(`${file.name} is larger than the limit of ${MAX_MEGABYTES} MB. Split it by lines.`);
  const spans = new Map<string, Span>();
  const faults: string[] = [];
  let bad = 0;
  for (const [index, text] of (await textOf(file)).split(/\r\n?|\n/).entries()) {
    const line = text.trim();
    if (!line) continue;
    const span = readLine(line);
    if (typeof span !== "string") spans.set(span.spanId, span);
    else if (bad++ < NAMED_LINES) faults.push(`Line ${index + 1} ${span}.`);
    // A file of some other kind is refused without reading it all.
    if (spans.size === 0 && bad > 1000) break;
  }
  if (spans.size === 0) {
    const advice = "Open a session's trace.jsonl, which has one span on each line.";
    throw new Error([`${file.name} holds no spans.`, ...faults, advice].join(" "));
  }
  const problem = bad > 0 ? [`Left out ${plural(bad, "line")} of ${file.name}.`, ...faults].join(" ") : undefined;
  return { name: file.name, spans: [...spans.values()], problem };
}

export function downloadTrace(sessionId: string, spans: Span[]): void {
  save(`${sessionId}.trace.jsonl`, new Blob(spans.map((span) => `${JSON.stringify(span)}\n`)));
}
