import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { TurnStopped } from "../../../../core/events.ts";
import { formatUsage } from "../../../../core/format.ts";
import { oneLine, plural, printable } from "../../../../core/text.ts";
import { statusOfFailure } from "../../../../core/traces/span.ts";
import { splitPrompt } from "../../../../core/transcript.ts";
import { Badge, CopyButton, Fold } from "../parts.tsx";
import { Code, Data } from "../text/code.tsx";
import { Markdown } from "../text/markdown.tsx";
import type { Entry } from "./timeline.ts";
import { WorkView } from "./work.tsx";

export function EntryView({ sessionId, entry }: { sessionId: string; entry: Entry }): VNode {
  return useMemo(() => {
    switch (entry.kind) {
      case "prompt":
        return <Prompt {...entry} />;
      case "script":
        return <Prompt kind="script" text={entry.source} media={[]} language={entry.language} />;
      case "reply":
        return (
          <section class="reply" aria-label="Reply">
            <Markdown text={entry.text} />
            <CopyButton text={entry.text} />
          </section>
        );
      case "thought":
        return <Thought text={entry.text} />;
      case "work":
        return <WorkView sessionId={sessionId} work={entry} />;
      case "notice":
      case "warning":
        return <p class={`remark ${entry.kind}`}>{printable(entry.text)}</p>;
      case "stop":
        return <Ending event={entry.event} />;
    }
  }, [entry, entry.kind === "work" && entry.version]);
}

interface PromptProps {
  kind: "prompt" | "script";
  text: string;
  media: string[];
  language?: string;
  isQueued?: boolean;
}

/** A person's words stay as they were typed. */
export function Prompt({ kind, text, media, language, isQueued }: PromptProps): VNode {
  const { files, words } = kind === "prompt" ? splitPrompt(text) : { files: [], words: "" };
  const attached = [...media, ...files];
  return (
    <section class={`said said-${kind} ${isQueued ? "queued" : ""}`} aria-label={isQueued ? "Queued" : "Prompt"}>
      {attached.length > 0 && (
        <ul class="chips" aria-label="Attachments">
          {attached.map((name) => (
            <li title={name}>{oneLine(name.replace(/^uploads\/\w+\//, ""))}</li>
          ))}
        </ul>
      )}
      {kind === "script" ? <Code text={text} language={language} numbered /> : words && <p>{printable(words)}</p>}
      {isQueued && <Badge text="queued" />}
    </section>
  );
}

export function Thought({ text, grows }: { text: string; grows?: boolean }): VNode {
  const gist = grows ? text.trimEnd().split("\n").at(-1)! : text;
  return (
    <Fold
      class="thought"
      summary={<span class="label">{`${grows ? "Thinking" : "Thought"}: ${oneLine(gist, 200)}`}</span>}
    >
      {() => <Markdown text={text} grows={grows} />}
    </Fold>
  );
}

function Ending({ event }: { event: TurnStopped }): VNode {
  const { state, value, error, reason, usage, reused } = event;
  const status = statusOfFailure(error);
  const figures = [usage.steps > 0 && formatUsage(usage), !!reused && `${plural(reused, "finished call")} reused`];
  return (
    <>
      {value !== null && (
        <section class="value" aria-label="Value">
          <h3>Value</h3>
          <Data text={typeof value === "string" ? value : JSON.stringify(value)} />
        </section>
      )}
      {error && (
        <section class={`callout ${status}`} aria-label={status === "error" ? "Error" : "Stopped"}>
          <h3>{error.name}</h3>
          <p>{printable(error.message)}</p>
        </section>
      )}
      {state === "paused" && (
        <section class="callout paused" aria-label="Paused">
          <p>{printable(reason ?? "Paused.")}</p>
        </section>
      )}
      {state === "cancelled" && <p class="remark">Cancelled.</p>}
      {figures.some(Boolean) && <p class="usage">{figures.filter(Boolean).join(" · ")}</p>}
    </>
  );
}
