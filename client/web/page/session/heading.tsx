import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { oneLine } from "../../../../core/text.ts";
import type { SessionDetails } from "../../../index.ts";
import { post, sessionPath } from "../api.ts";
import { type Action, useAction } from "../hooks.ts";
import { Badge, dropSecondClick, Problem, sessionLink, State } from "../parts.tsx";
import { Link } from "../text/markdown.tsx";

const VIEWS = { "": "Conversation", trace: "Trace", files: "Files" };

interface Props {
  details: SessionDetails;
  view: string;
  reconnecting: boolean | undefined;
  refresh(): void;
}

export function Heading({ details, view, reconnecting, refresh }: Props): VNode {
  const { sessionId, state, title, runId, sandbox } = details;
  const isActive = state === "running" || state === "waiting";
  // Each has an action of its own, since a pause can take long and must not hold up a cancel.
  const actions = { pause: useAction(), resume: useAction(), cancel: useAction() };
  // A stop takes effect once running calls allow, which can be after its request has been answered.
  const [stopping, setStopping] = useState<"pausing" | "cancelling">();
  useEffect(() => {
    setStopping(undefined);
    for (const action of Object.values<Action>(actions)) action.clear();
  }, [isActive || state, runId]);

  const send = (verb: keyof typeof actions, meanwhile?: typeof stopping): void =>
    actions[verb].run(async () => {
      setStopping(meanwhile);
      try {
        await post(sessionPath(sessionId, `/${verb}`), verb === "resume" ? { detach: true } : {});
      } catch (error) {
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
            <State state={reconnecting ? "reconnecting" : (stopping ?? state)} />
          </span>
          <h1>{oneLine(title, 200)}</h1>
          <code class="muted wide-only">{sessionId}</code>
        </div>
        <div class="controls" onClickCapture={dropSecondClick}>
          {state !== "completed" && (
            <button
              aria-disabled={stopping !== undefined || actions.resume.busy}
              onClick={() => !stopping && (isActive ? send("pause", "pausing") : send("resume"))}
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
