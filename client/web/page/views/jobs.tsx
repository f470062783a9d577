import type { VNode } from "preact";
import { formatCount, oneLine, printable } from "../../../../core/text.ts";
import type { ScheduleSummary } from "../../../index.ts";
import { shownState } from "../../../status.ts";
import { useResource } from "../hooks.ts";
import { Badge, Empty, formatTime, Problem, sessionLink, State, Table } from "../parts.tsx";
import { JobView } from "./job.tsx";

export function JobsTab({ jobId }: { jobId: string | undefined }): VNode {
  return jobId ? <JobView key={jobId} jobId={jobId} /> : <JobList />;
}

function JobList(): VNode {
  const { data: jobs, error } = useResource<ScheduleSummary[]>("jobs", 5000);
  return (
    <>
      <Problem text={error} />
      {jobs?.length === 0 && (
        <Empty title="There are no jobs yet">
          <p>
            A job runs a script or a prompt on a schedule. Add one with <code>perdure schedule add</code>.
          </p>
        </Empty>
      )}
      {!!jobs?.length && (
        <div class="sheet">
          <Table columns={["State", "Job", "When", "Next run", "Version", "Runs", "Last run"]}>
            {jobs.map(({ scheduleId, title, state, when, nextRunAt, version, runs, lastSession, openRepair }) => (
              <tr key={scheduleId}>
                <td>
                  <State state={state} />
                </td>
                <td>
                  <a href={`#/jobs/${scheduleId}`}>{oneLine(scheduleId)}</a>{" "}
                  {openRepair && (
                    <Badge
                      text={openRepair.state === "waiting" ? "repair proposed" : "being repaired"}
                      tone="waiting"
                    />
                  )}{" "}
                  {oneLine(title, 200)}
                </td>
                <td>{printable(when)}</td>
                <td>{nextRunAt ? formatTime(nextRunAt) : "–"}</td>
                <td>{version}</td>
                <td>{formatCount(runs)}</td>
                <td>
                  {lastSession ? (
                    <a href={sessionLink(lastSession.sessionId)}>
                      <State state={shownState(lastSession)} />
                    </a>
                  ) : (
                    "–"
                  )}
                </td>
              </tr>
            ))}
          </Table>
        </div>
      )}
    </>
  );
}
