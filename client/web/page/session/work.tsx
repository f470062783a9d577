import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { callMark } from "../../../../core/events.ts";
import { formatBytes, formatDuration } from "../../../../core/format.ts";
import type { Json } from "../../../../core/json.ts";
import { formatCount, oneLine, plural } from "../../../../core/text.ts";
import { spanIdOf } from "../../../../core/traces/span.ts";
import type { WholeCall } from "../../../index.ts";
import { sessionPath } from "../api.ts";
import { useResource } from "../hooks.ts";
import { Badge, Fold, LongList, Problem, sessionLink } from "../parts.tsx";
import { Code, Data } from "../text/code.tsx";
import { Diff, DiffSize } from "../text/diff.tsx";
import type { Call, Work } from "./timeline.ts";

/** Of a script that runs, only the latest calls show. */
const LIVE_CALLS = 8;
const CALLS_AT_ONCE = 50;
const CALL_HEIGHT = 26;

const textOf = (value: Json): string => (typeof value === "string" ? value : JSON.stringify(value));

/** A script is open while it runs, and folds away when it ends. */
export function WorkView({ sessionId, work }: { sessionId: string; work: Work }): VNode {
  const { start, calls, status, logs, result } = work;
  if (!start.script) return <CallView sessionId={sessionId} call={work} class="work" />;
  const isOwn = start.name === "script";
  const isOpen = status === "open";
  const drawCall = (call: Call): VNode => <CallView key={call.start.id} sessionId={sessionId} call={call} />;
  const summary = (
    <Summary
      call={work}
      name={start.lap ? `Script, lap ${formatCount(start.lap)}` : "Script"}
      subject={isOwn ? "" : subjectOf(start.summary).replace(/^(\/\/|#) */, "")}
    >
      {work.restarted && <Badge text="restarted" />}
      <DiffSize
        added={calls.reduce((sum, call) => sum + (call.result?.diff?.added ?? 0), 0)}
        removed={calls.reduce((sum, call) => sum + (call.result?.diff?.removed ?? 0), 0)}
      />
      {calls.length > 0 && <span class="tally">{plural(calls.length, "call")}</span>}
    </Summary>
  );
  return (
    <Fold class={`work script ${status}`} open={isOpen} summary={summary}>
      {() => (
        <>
          {!isOwn && <Code text={start.script!.source} language={start.script!.language} numbered />}
          {calls.length > 0 && (
            <div class="calls scrolls">
              {isOpen && calls.length > LIVE_CALLS && (
                <p class="tally">{formatCount(calls.length - LIVE_CALLS)} earlier</p>
              )}
              <LongList items={isOpen ? calls.slice(-LIVE_CALLS) : calls} batch={CALLS_AT_ONCE} height={CALL_HEIGHT}>
                {drawCall}
              </LongList>
            </div>
          )}
          {logs && (
            <Part title="Logs">
              <Code text={isOpen ? lastLines(logs) : logs} />
            </Part>
          )}
          {result && !isOwn && (
            <Part title="What the model was told">
              <Data text={result.preview} />
            </Part>
          )}
          <a class="aside" href={sessionLink(sessionId, "trace", spanIdOf(start.id))}>
            Show in the trace
          </a>
        </>
      )}
    </Fold>
  );
}

function lastLines(text: string): string {
  return text.slice(-4000).trimEnd().split("\n").slice(-10).join("\n");
}

function subjectOf(summary: string): string {
  return summary.split(": ").slice(1).join(": ");
}

function Part({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <section class="part" aria-label={title}>
      <h3>{title}</h3>
      <div class="scrolls">{children}</div>
    </section>
  );
}

function Summary(props: { call: Call; name: string; subject: string; children?: ComponentChildren }): VNode {
  const { status, result, start } = props.call;
  const mark = callMark(start);
  return (
    <>
      <span class="dot" />
      <span class="label">
        <b>{oneLine(props.name)}</b> {oneLine(props.subject, 200)}
      </span>
      {mark && <Badge text={mark} />}
      {status === "ok" && result!.attempts > 1 && <Badge text="recovered" />}
      {!!result?.exitCode && <Badge text={`exit ${result.exitCode}`} tone="warning" />}
      {status !== "ok" && status !== "open" && <Badge text={status} />}
      {props.children}
      <span class="duration">{result && formatDuration(result.durationMs)}</span>
    </>
  );
}

function CallView({ sessionId, call, class: name = "" }: { sessionId: string; call: Call; class?: string }): VNode {
  const { start, result, status, progress } = call;
  const summary = (
    <Summary call={call} name={start.name} subject={subjectOf(start.summary)}>
      {result?.diff && <DiffSize {...result.diff} />}
    </Summary>
  );
  return (
    <>
      <Fold class={`${name} call ${status}`} summary={summary}>
        {() => <CallDetails sessionId={sessionId} call={call} />}
      </Fold>
      {progress && (
        <div class="progress">
          <Code text={progress} />
        </div>
      )}
    </>
  );
}

/** The log has only the start of long arguments and results. The rest is read when it is asked for. */
function CallDetails({ sessionId, call: { start, result, decision } }: { sessionId: string; call: Call }): VNode {
  const [wantsAll, setWantsAll] = useState(false);
  const whole = useResource<WholeCall>(wantsAll ? sessionPath(sessionId, `/calls/${start.id}`) : undefined);
  const outcome = whole.data?.outcome;
  const args = JSON.stringify(whole.data?.arguments ?? start.arguments);
  const answer = outcome?.ok ? textOf(outcome.value) : (outcome?.error ?? result?.error)?.message;
  const isShortened = args.includes("…") || result?.preview.endsWith("…") || !!result?.diff?.omitted;
  const showsArguments = !result?.diff || whole.data;
  return (
    <>
      {result?.diff && <Diff text={result.diff.text} isBare />}
      {!!result?.diff?.omitted && <p class="muted">{plural(result.diff.omitted, "more line")}</p>}
      {showsArguments && (
        <Part title="Arguments">
          <Data text={args} />
        </Part>
      )}
      {result && showsArguments && (
        <Part title={result.ok ? "Result" : (result.error?.name ?? "Error")}>
          <Data text={answer ?? result.preview} />
        </Part>
      )}
      <Problem text={whole.error} />
      <div class="controls aside">
        {result && isShortened && !whole.data && (
          <button class="link" onClick={() => setWantsAll(true)}>
            Show all of it{!result.diff && ` (${formatBytes(result.bytes)})`}
          </button>
        )}
        {start.subagent && <a href={sessionLink(start.subagent)}>Open the subagent</a>}
        <a href={sessionLink(sessionId, "trace", spanIdOf(start.id))}>Show in the trace</a>
        {decision && (
          <span class="muted">
            {decision.approved ? "Approved" : "Denied"} by {oneLine(decision.by)}
            {decision.plan && ", in a plan"}
          </span>
        )}
      </div>
    </>
  );
}
