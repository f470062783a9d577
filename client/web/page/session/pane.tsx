import type { VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { isUnderWay } from "../../../status.ts";
import { useFocusRescue } from "../hooks.ts";
import { Empty, Problem, sessionLink } from "../parts.tsx";
import { Review } from "../review/review.tsx";
import { FilesOf } from "../text/markdown.tsx";
import { downloadTrace } from "../trace/file.ts";
import { TraceView } from "../trace/view.tsx";
import { Composer } from "./composer.tsx";
import { Conversation } from "./conversation.tsx";
import { Files } from "./files.tsx";
import { Heading } from "./heading.tsx";
import { LiveSession, type SessionView } from "./live-session.ts";

interface Props {
  sessionId: string;
  /** `trace` or `files`. Otherwise the conversation shows. */
  view: string | undefined;
  spanId: string | undefined;
  /** The session has begun or ceased to wait for a person. */
  onWaiting(): void;
}

export function SessionPane(props: Props): VNode {
  const [session, setSession] = useState<SessionView>();
  const live = useRef<LiveSession | undefined>(undefined);
  useEffect(() => {
    const leaving = new AbortController();
    live.current = new LiveSession(props.sessionId, setSession, leaving.signal);
    return () => leaving.abort();
  }, []);
  useEffect(() => void (live.current!.followsSubagents = props.view === "trace"), [props.view]);
  const { details, error } = session ?? {};
  if (session && details)
    return <Session {...props} {...session} details={details} refresh={() => live.current!.refresh()} />;
  if (!error) return <></>;
  return (
    <Empty title="This session cannot be shown">
      <p role="alert">{error}</p>
      <a href="#/sessions">See all sessions</a>
    </Empty>
  );
}

function Session(props: Props & SessionView & Required<Pick<SessionView, "details">> & { refresh(): void }): VNode {
  const { sessionId, spanId, spans, details, timeline, seq, reconnecting, refresh } = props;
  const { state, pending, workspace, uiUrl } = details;
  const view = props.view === "trace" || props.view === "files" ? props.view : "";
  const [sent, setSent] = useState(0);
  const area = useRef<HTMLDivElement>(null);
  useFocusRescue(area, ".review", ".amend textarea", ".conversation");
  useEffect(props.onWaiting, [pending.length > 0]);
  const files = useMemo(() => ({ sessionId, workspace }), [workspace]);

  return (
    <div class="session" ref={area}>
      <Heading
        details={details}
        view={view}
        lastStop={timeline.lastStop}
        reconnecting={reconnecting}
        refresh={refresh}
      />
      <Problem text={props.error} />
      {view && pending.length > 0 && (
        <p class="problem waiting">
          This session waits for a person. <a href={sessionLink(sessionId)}>See what it asks</a>
        </p>
      )}
      {/* It stays in the document, and so keeps its place and its folds. */}
      <div class="chat" hidden={view !== ""}>
        <FilesOf.Provider value={files}>
          <Conversation details={details} timeline={timeline} seq={seq} sent={sent} refresh={refresh} />
        </FilesOf.Provider>
        <Composer
          sessionId={sessionId}
          state={state}
          onSent={() => {
            refresh();
            setSent((count) => count + 1);
          }}
        />
        <Review sessionId={sessionId} pending={pending} onDecided={refresh} />
      </div>
      {view === "trace" && (
        <TraceView
          key={spanId}
          name={sessionId}
          spanId={spanId}
          spans={spans}
          live={isUnderWay(state) && !reconnecting}
        >
          <button class="quiet" onClick={() => downloadTrace(sessionId, spans)}>
            Save trace
          </button>
          {uiUrl && (
            <a class="button quiet wide-only" href={uiUrl} target="_blank" rel="noreferrer">
              Temporal UI ↗
            </a>
          )}
        </TraceView>
      )}
      {view === "files" && <Files key={state} sessionId={sessionId} />}
    </div>
  );
}
