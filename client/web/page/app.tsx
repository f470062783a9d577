import type { VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { access, type Me, MeContext, signOut } from "./access.ts";
import { isReachable } from "./api.ts";
import { useRedraw, useResource, useWindowEvent } from "./hooks.ts";
import { Problem, sessionLink } from "./parts.tsx";
import { NewSession } from "./session/new-session.tsx";
import { SessionPane } from "./session/pane.tsx";
import { countOf, InboxTab, useInbox } from "./views/inbox.tsx";
import { JobsTab } from "./views/jobs.tsx";
import { ScorecardTab } from "./views/scorecard.tsx";
import { SessionsTab } from "./views/sessions.tsx";
import { SignIn } from "./views/sign-in.tsx";
import { TracesTab } from "./views/traces.tsx";

const TABS = {
  run: "Chat",
  inbox: "Inbox",
  sessions: "Sessions",
  jobs: "Jobs",
  scorecard: "Scorecard",
  traces: "Traces",
};
const OPERATORS_TABS = ["jobs", "scorecard"];

export function App(): VNode {
  const redraw = useRedraw();
  useWindowEvent("hashchange", redraw);
  useWindowEvent("access", redraw);
  useWindowEvent("reachability", redraw);
  const { token, refused } = access();
  if (token) return <SignedIn key={token} />;
  return (
    <>
      <header class="top">
        <Brand />
      </header>
      <SignIn refused={refused} />
    </>
  );
}

function Brand(): VNode {
  return (
    <a class="brand" href="#/run" aria-label="Perdure">
      <img src="icon.svg" alt="" width="20" height="20" />
      <span class="wide-only">Perdure</span>
    </a>
  );
}

/** The address is `#/TAB`, `#/TAB/ID` or `#/run/ID/VIEW`, so reloading, going back and links all work. */
function SignedIn(): VNode {
  const { data: me, error } = useResource<Me>("me");
  const inbox = useInbox();
  const count = countOf(inbox.data);
  useEffect(() => {
    document.title = count ? `(${count}) Perdure` : "Perdure";
    return () => void (document.title = "Perdure");
  }, [count]);

  const tabs = Object.entries(TABS).filter(([name]) => me && (me.operator || !OPERATORS_TABS.includes(name)));
  const [, named, id, view, spanId] = location.hash.split("/").map((part) => part || undefined);
  const tab = tabs.find(([name]) => name === named)?.[0] ?? "run";
  const lastSession = useRef<string | undefined>(undefined);
  if (tab === "run") lastSession.current = named === "run" ? id : undefined;
  const sessionId = lastSession.current;

  return (
    <>
      <header class="top">
        <Brand />
        <nav aria-label="Tabs">
          {tabs.map(([name, title]) => (
            <a
              href={name === "run" && sessionId ? sessionLink(sessionId) : `#/${name}`}
              aria-current={name === tab ? "page" : undefined}
            >
              {title} {name === "inbox" && count && <span class="count">{count}</span>}
            </a>
          ))}
        </nav>
        {me?.user && (
          <div class="controls me">
            <span class="muted wide-only">{me.user}</span>
            <button class="quiet" onClick={signOut}>
              Sign out
            </button>
          </div>
        )}
      </header>
      <Problem tone="warning" text={isReachable() ? error : "Cannot reach the server. Trying again…"} />
      {me && (
        <MeContext.Provider value={me}>
          <main>
            {tab === "run" && !sessionId && <NewSession />}
            {tab === "run" && sessionId && (
              <SessionPane key={sessionId} sessionId={sessionId} view={view} spanId={spanId} onWaiting={inbox.reload} />
            )}
            {tab === "inbox" && <InboxTab inbox={inbox} sessionId={id} />}
            {tab === "sessions" && <SessionsTab />}
            {tab === "jobs" && <JobsTab jobId={id} />}
            {tab === "scorecard" && <ScorecardTab />}
            {tab === "traces" && <TracesTab name={id} />}
          </main>
        </MeContext.Provider>
      )}
    </>
  );
}
