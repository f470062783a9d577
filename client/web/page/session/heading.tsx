import type { VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { oneLine } from "../../../../core/text.ts";
import type { SessionDetails } from "../../../index.ts";
import { isUnderWay, shownState } from "../../../status.ts";
import { post, Refusal, sessionPath } from "../api.ts";
import { type Action, useAction } from "../hooks.ts";
import { Badge, dropSecondClick, Problem, sessionLink, State } from "../parts.tsx";
import { Link } from "../text/markdown.tsx";

const VIEWS = { "": "Conversation", trace: "Trace", files: "Files" };

interface Props {
  details: SessionDetails;
  view: string;
  /** The `seq` at which a turn last ended or paused. */
  lastStop: number;
  reconnecting: boolean | undefined;
  refresh(): void;
}

export function Heading({ details, view, lastStop, reconnecting, refresh }: Props): VNode {
  const { sessionId, state, title, runId, sandbox, lastEvent } = details;
  const isActive = isUnderWay(state);
  // Each has an action of its own, since a pause can take long and must not hold up a cancel.
  const actions = { pause: useAction(), resume: useAction(), cancel: useAction() };
  // A stop takes effect once running calls allow, which can be after its request has been answered.
  const [asked, setStopping] = useState<"pausing" | "cancelling">();
  // Only the workflow knows of a pause that waits, so the tab remembers across a reload when it asked for one.
  const pauseKey = `pause/${sessionId}/${runId}`;
  const pausedAt = useMemo(() => Number(sessionStorage.getItem(pauseKey) ?? -1), [pauseKey]);
  const stillPauses = isActive && pausedAt >= lastStop;
  const stopping = asked ?? (stillPauses ? "pausing" : undefined);
  useEffect(() => {
    setStopping(undefined);
    for (const action of Object.values<Action>(actions)) action.clear();
  }, [isActive || state, runId]);

  const send = (verb: keyof typeof actions, meanwhile?: typeof stopping): void =>
    actions[verb].run(async () => {
      setStopping(meanwhile);
      if (verb === "pause") sessionStorage.setItem(pauseKey, String(lastEvent));
      else sessionStorage.removeItem(pauseKey);
      try {
        await post(sessionPath(sessionId, `/${verb}`), verb === "resume" ? { detach: true } : {});
      } catch (error) {
        // A reload cuts the request off too, though the server has it.
        if (error instanceof Refusal) sessionStorage.removeItem(pauseKey);
        setStopping(undefined);
        throw error;
      } finally {
        refresh();
      }
    });

  return (
    <>
      <div class="heading">
        <div class="title">
          <span role="status">
            <State state={reconnecting ? "reconnecting" : (stopping ?? shownState(details))} />
          </span>
          <h1>{oneLine(title, 200)}</h1>
          <code class="muted wide-only">{sessionId}</code>
        </div>
        <div class="controls" onClickCapture={dropSecondClick}>
          {state !== "completed" && (
            <button
              aria-disabled={asked !== undefined || actions.resume.busy}
              onClick={() => !asked && (isActive ? send("pause", "pausing") : send("resume"))}
            >
              {isActive ? "Pause" : "Resume"}
            </button>
          )}
          {(isActive || state === "paused") && (
            <button aria-disabled={actions.cancel.busy} onClick={() => send("cancel", "cancelling")}>
              Cancel
            </button>
          )}
        </div>
        <nav class="switcher" aria-label="Views">
          {Object.entries(VIEWS).map(([name, label]) => (
            <a href={name ? sessionLink(sessionId, name) : sessionLink(sessionId)} aria-current={name === view}>
              {label}
            </a>
          ))}
        </nav>
        <button class="new" onClick={() => (location.hash = "#/run")}>
          New session
        </button>
      </div>
      {sandbox && (
        <div class="controls strip" role="group" aria-label="Sandbox">
          <span class="muted">
            Sandbox <code>{oneLine(sandbox.id)}</code> ({sandbox.provider})
          </span>
          <Badge text={sandbox.state} />
          {sandbox.links.map(({ port, url }) => (
            <Link href={url}>Port {port} ↗</Link>
          ))}
        </div>
      )}
      <Problem text={actions.cancel.error ?? actions.pause.error ?? actions.resume.error} />
    </>
  );
}
