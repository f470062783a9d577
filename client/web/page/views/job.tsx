import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { formatCount, oneLine, printable } from "../../../../core/text.ts";
import type { ScheduleDetails, TurnResult } from "../../../index.ts";
import { shownState } from "../../../status.ts";
import { newKey, post } from "../api.ts";
import { useAction, useFocusRescue, useResource } from "../hooks.ts";
import { Badge, Facts, Fold, formatTime, Problem, sessionLink, State, Table } from "../parts.tsx";
import { Proposal } from "../review/proposal.tsx";
import { Code, Data } from "../text/code.tsx";

const MADE_BY = { add: "added", update: "updated", repair: "repaired" };

export function JobView({ jobId }: { jobId: string }): VNode {
  const { data: job, error, reload } = useResource<ScheduleDetails>(`jobs/${jobId}`, 3000);
  const action = useAction();
  const key = useRef(newKey());
  const area = useRef<HTMLDivElement>(null);
  useFocusRescue(area, ".sheet");
  const runNow = (): void =>
    action.run(async () => {
      const turn = await post<TurnResult>(`jobs/${jobId}/runs`, { detach: true }, key.current);
      location.hash = sessionLink(turn.sessionId);
    });
  return (
    <div ref={area} class="session">
      <div class="heading">
        <a href="#/jobs">← Jobs</a>
        <div class="title">
          {job && <State state={job.state} />}
          <h1>{jobId}</h1>
          <span class="muted wide-only">{job && oneLine(job.title, 80)}</span>
        </div>
        {job && !job.openRepair && (
          <button aria-disabled={action.busy} onClick={runNow}>
            Run now
          </button>
        )}
      </div>
      <Problem text={action.error ?? error} />
      {job && (
        <div class="sheet scrolls" tabIndex={-1}>
          <div class="column document">
            <Facts
              facts={{
                When: printable(job.when),
                "Next run": job.nextRunAt && formatTime(job.nextRunAt),
                Version: job.version,
                Runs: formatCount(job.runs),
                Skipped: job.skipped > 0 && formatCount(job.skipped),
                "Self-repair": job.repair ? "on" : "off",
              }}
            />
            {job.proposal && <Proposal key={job.proposal.request} proposal={job.proposal} onDecided={reload} />}
            {job.openRepair && !job.proposal && (
              <p class="callout warning">
                A failed run is <a href={sessionLink(job.openRepair.sessionId)}>being repaired</a>. Until that ends, the
                job does not run.
              </p>
            )}
            <Runs runs={job.recentRuns} />
            <Versions versions={job.versions} />
          </div>
        </div>
      )}
    </div>
  );
}

function Runs({ runs }: { runs: ScheduleDetails["recentRuns"] }): VNode {
  return (
    <section aria-label="Runs">
      <h2>Runs</h2>
      {runs.length === 0 ? (
        <p class="muted">It has not run yet.</p>
      ) : (
        <Table columns={["State", "Run", "Repair", "Version"]}>
          {runs.map(({ sessionId, state, denied, createdAt, error, version, repair }) => (
            <tr key={sessionId}>
              <td>
                <State state={shownState({ state, denied })} />
              </td>
              <td>
                <a href={sessionLink(sessionId)}>{formatTime(createdAt)}</a> {error && oneLine(error.message, 200)}
              </td>
              <td>{repair ? <a href={sessionLink(repair.sessionId)}>{shownState(repair)}</a> : "–"}</td>
              <td>{version}</td>
            </tr>
          ))}
        </Table>
      )}
    </section>
  );
}

function Versions({ versions }: { versions: ScheduleDetails["versions"] }): VNode {
  return (
    <section aria-label="Versions">
      <h2>Versions</h2>
      <div class="rows">
        <div>
          {versions.map(({ version, createdAt, madeBy, when, script, prompt }, index) => (
            <Fold
              key={version}
              summary={
                <>
                  <span class="label">
                    <b>Version {version}</b> {MADE_BY[madeBy]} {formatTime(createdAt)} · {printable(when)}
                  </span>
                  {index === 0 && <Badge text="current" tone="completed" />}
                </>
              }
            >
              {() => (
                <>
                  <Code text={script?.source ?? prompt ?? ""} language={script?.language} numbered />
                  {script && script.input !== null && <Data text={JSON.stringify({ input: script.input })} />}
                </>
              )}
            </Fold>
          ))}
        </div>
      </div>
    </section>
  );
}
