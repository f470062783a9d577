import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { access } from "./api.ts";
import { useWindowEvents } from "./hooks.ts";
import { Empty, sessionLink } from "./parts.tsx";
import { Composer } from "./views/composer.tsx";
import { ScorecardTab } from "./views/scorecard.tsx";
import { SessionPane } from "./views/session.tsx";
import { SessionsTab } from "./views/sessions.tsx";
import { SignIn } from "./views/sign-in.tsx";
import { TracesTab } from "./views/traces.tsx";

const TABS = { run: "Run", sessions: "Sessions", scorecard: "Scorecard", traces: "Traces" };

/** The address is `#/TAB` or `#/TAB/ID`, so reloading, going back and links all work. */
export function App(): VNode {
  useWindowEvents("hashchange", "access");
  const { token, refused } = access();
  const [, named = "", id] = location.hash.split("/");
  const tab = Object.hasOwn(TABS, named) ? named : "run";
  const session = useRef<string | undefined>(undefined);
  if (tab === "run") session.current = id || undefined;
  const sessionId = session.current;

  return (
    <>
      <header class="top">
        <a class="brand" href="#/run">
          <img src="icon.svg" alt="" width="20" height="20" />
          Perdure
        </a>
        <nav aria-label="Tabs" hidden={!token}>
          {Object.entries(TABS).map(([name, title]) => (
            <a
              href={name === "run" && sessionId ? sessionLink(sessionId) : `#/${name}`}
              aria-current={name === tab ? "page" : undefined}
            >
              {title}
            </a>
          ))}
        </nav>
      </header>
      {token ? (
        <main>
          <Composer sessionId={sessionId} hidden={tab !== "run"} />
          {tab === "run" && (sessionId ? <SessionPane key={sessionId} sessionId={sessionId} /> : <Welcome />)}
          {tab === "sessions" && <SessionsTab />}
          {tab === "scorecard" && <ScorecardTab />}
          {tab === "traces" && <TracesTab name={id || undefined} />}
        </main>
      ) : (
        <SignIn refused={refused} />
      )}
    </>
  );
}

function Welcome(): VNode {
  return (
    <Empty title="Run a task to see its trace">
      <p>Pick a sample or type your own. With no API key the offline planner answers, so every sample works.</p>
      <p>
        Switch faults on to watch calls recover, or <a href="#/traces/worker-kill">see a script outlive its worker</a>.
      </p>
    </Empty>
  );
}
