import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { SessionState } from "../../../../core/session.ts";
import { clip, oneLine, printable } from "../../../../core/text.ts";
import type { SessionDetails } from "../../../index.ts";
import { post, sessionPath } from "../api.ts";
import { useAction } from "../hooks.ts";
import { LiveSession, type SessionView } from "../live-session.ts";
import { Problem, State } from "../parts.tsx";
import { downloadTrace } from "../trace/file.ts";
import { TraceView } from "../trace/view.tsx";
import { Requests } from "./requests.tsx";

const CONTROLS: Record<SessionState, string[]> = {
  running: ["Pause", "Cancel"],
  waiting: ["Pause", "Cancel"],
  paused: ["Resume", "Cancel"],
  cancelled: ["Resume"],
  failed: ["Resume"],
  completed: [],
};

export function SessionPane({ sessionId }: { sessionId: string }): VNode {
  const [view, setView] = useState<SessionView>({ spans: [], draft: "" });
  const live = useRef<LiveSession | undefined>(undefined);
  useEffect(() => {
    const leaving = new AbortController();
    live.current = new LiveSession(sessionId, setView, leaving.signal);
    return () => leaving.abort();
  }, []);
  const action = useAction();
  const send = (verb: string, body?: object): void =>
    action.run(() => post(sessionPath(sessionId, `/${verb}`), body).finally(() => live.current?.refresh()));

  const { spans, details } = view;
  if (!details) return <Problem text={view.error ?? (view.reconnecting ? "Waiting for the server." : undefined)} />;
  const { state, title, uiUrl, pending } = details;
  const isActive = state === "running" || state === "waiting";
  return (
    <>
      <div class="heading">
        <span role="status">
          <State state={view.reconnecting ? "reconnecting" : state} />
        </span>
        <h1>{oneLine(title, 200)}</h1>
        <code class="muted">{sessionId}</code>
        <div class="controls">
          {CONTROLS[state].map((name) => (
            <button
              aria-disabled={action.busy}
              onClick={() => send(name.toLowerCase(), name === "Resume" ? { detach: true } : {})}
            >
              {name}
            </button>
          ))}
          <button class="quiet" onClick={() => downloadTrace(sessionId, spans)}>
            Save trace
          </button>
          {uiUrl && (
            <a class="button quiet" href={uiUrl} target="_blank" rel="noreferrer">
              Temporal UI ↗
            </a>
          )}
        </div>
      </div>
      <Problem text={view.error ?? action.error} />
      {pending.length > 0 && <Requests pending={pending} busy={action.busy} send={send} />}
      <TraceView spans={spans} live={isActive && !view.reconnecting}>
        {view.warning && <Outcome title="Warning" text={view.warning} />}
        <Outcome {...(isActive ? { title: "Reply", text: view.draft } : outcomeOf(details))} />
      </TraceView>
    </>
  );
}

function outcomeOf({ error, reason, text, value }: SessionDetails): { title: string; text: string } {
  if (error) return { title: "Error", text: `${error.name}: ${error.message}` };
  if (reason) return { title: "Paused", text: reason };
  if (value === null) return { title: "Reply", text };
  return { title: "Value", text: typeof value === "string" ? value : JSON.stringify(value) };
}

function Outcome({ title, text }: { title: string; text: string }): VNode | null {
  return text ? (
    <section class={`outcome ${title.toLowerCase()}`} aria-label={title} tabIndex={0}>
      <h3>{title}</h3>
      <p>{printable(clip(text, 100_000))}</p>
    </section>
  ) : null;
}
