import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { formatCost, formatDuration } from "../../../../core/format.ts";
import type { Span } from "../../../../core/spans.ts";
import { clip, formatCount, oneLine, printable } from "../../../../core/text.ts";
import { Code, Data } from "../text/code.tsx";
import { Facts } from "../parts.tsx";
import { rangeOf, type Row } from "./layout.ts";
import { Label } from "./waterfall.tsx";

interface Props {
  row: Row;
  now: number;
  /** On a narrow screen it lies over the waterfall, and only while this is true. */
  isRaised: boolean;
  onClose(): void;
}

export function Inspector({ row, now, isRaised, onClose }: Props): VNode {
  const [raw, setRaw] = useState(false);
  const { span } = row;
  return (
    <aside class={isRaised ? "inspector raised" : "inspector"} aria-label="Span">
      <div class={`controls toolbar ${span.kind} ${span.status}`}>
        <h2 class="name">
          <Label span={span} />
        </h2>
        <button class="quiet" aria-pressed={raw} onClick={() => setRaw(!raw)}>
          JSON
        </button>
        <button class="quiet narrow-only" onClick={onClose}>
          Close
        </button>
      </div>
      <div class="details" key={span.spanId} tabIndex={0}>
        {raw ? <Code text={JSON.stringify(span, null, 2)} language="json" /> : <Details row={row} now={now} />}
      </div>
    </aside>
  );
}

function factsOf(row: Row, now: number): Record<string, string | number | boolean | undefined> {
  const { attributes } = row.span;
  const { from, to } = rangeOf(row, now);
  const input = attributes["gen_ai.usage.input_tokens"];
  const output = attributes["gen_ai.usage.output_tokens"] ?? 0;
  return {
    Status: row.span.status,
    Start: `+${formatDuration(from)}`,
    Duration: formatDuration(to - from),
    Attempts: attributes["perdure.attempts"],
    Restarts: attributes["perdure.restarts"],
    Provider: attributes["gen_ai.provider.name"],
    Tokens: input !== undefined && `${formatCount(input)} in, ${formatCount(output)} out`,
    Cost: input !== undefined && formatCost(attributes["perdure.cost"] ?? null),
    Bytes: attributes["perdure.result.bytes"],
    Lane: attributes["perdure.inline"] && "inline",
    Subagent: attributes["perdure.subagent"],
    "Decided by": attributes["perdure.decided_by"],
  };
}

function Details({ row, now }: { row: Row; now: number }): VNode {
  const { attributes, kind } = row.span;
  const { "gen_ai.tool.call.arguments": args, "gen_ai.tool.call.result": result } = attributes;
  const error = [attributes["error.type"], attributes["perdure.error.message"]].filter(Boolean).join(": ");
  const prose = (text: string | undefined): ComponentChildren => text && <p>{printable(clip(text, 100_000))}</p>;
  const sections: Record<string, ComponentChildren> = {
    [row.span.status === "error" ? "Error" : "Why"]: prose(error),
    Prompt: prose(attributes["perdure.prompt"]),
    Thought: prose(attributes["perdure.thought"]),
    Reply: prose(attributes["perdure.reply"]),
    Script: sourceOf(row.span),
    Arguments: kind !== "script" && args && <Data text={args} />,
    Result: result && result !== error && <Data text={result} />,
    "Called from": sourceOf((kind === "attempt" ? row.parent : row)?.parent?.span),
  };
  const facts = Object.entries(factsOf(row, now)).map(([name, value]) => [
    name,
    value && (typeof value === "number" ? formatCount(value) : oneLine(String(value))),
  ]);
  return (
    <>
      <Facts facts={Object.fromEntries(facts)} />
      {Object.entries(sections).map(
        ([title, content]) =>
          content && (
            <section aria-label={title}>
              <h3>{title}</h3>
              {content}
            </section>
          ),
      )}
    </>
  );
}

function sourceOf(span: Span | undefined): ComponentChildren {
  const source = span?.attributes["perdure.script.source"];
  return source && <Code text={source} language={span.attributes["perdure.script.language"]} numbered />;
}
