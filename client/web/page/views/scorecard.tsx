import type { VNode } from "preact";
import { formatCost, formatDuration, formatRate } from "../../../../core/format.ts";
import { formatCount, oneLine, plural } from "../../../../core/text.ts";
import type { Scorecard, TaskRow } from "../../../evals/index.ts";
import type { ScorecardStatus } from "../../../http/scorecard-routes.ts";
import { post } from "../api.ts";
import { useAction, useResource } from "../hooks.ts";
import { Empty, formatTime, Problem, sessionLink, State, Table } from "../parts.tsx";

const rate = (share: number | null): string => (share === null ? "–" : formatRate(share));

export function ScorecardTab(): VNode {
  const { data, error } = useResource<ScorecardStatus>("scorecard", 1000);
  const action = useAction();
  if (!data) return <Problem text={error} />;
  const { running, latest, cutOff } = data;
  const rows = running?.rows ?? latest?.rows;
  return (
    <>
      <div class="heading">
        <h1>Scorecard</h1>
        <span class="muted subtitle" role="status">
          {running ? `${running.rows.length} of ${plural(running.total, "task")}` : latest && describe(latest)}
        </span>
        <div class="controls">
          {running && <progress aria-label="Tasks done" value={running.rows.length} max={running.total} />}
          <button
            class={running ? "" : "primary"}
            aria-disabled={action.busy}
            onClick={() => action.run(() => post(running ? "scorecard/cancel" : "scorecard"))}
          >
            {running ? "Cancel" : "Run the suite"}
          </button>
        </div>
      </div>
      <Problem text={action.error ?? error ?? data.error} />
      {cutOff && (
        <Problem
          tone="warning"
          text={`The suite that began on ${formatTime(cutOff)} did not finish: the server may have been restarted. ${latest ? "This is the scorecard from before it." : "Run it again."}`}
        />
      )}
      {rows ? (
        <div class="sheet tasks">
          {latest && !running && <Figures scorecard={latest} />}
          <Table columns={["Verdict", "Task", "Reply", "Tools", "Arguments", "Recovered", "Time"]}>
            {rows.map((row) => (
              <Task key={row.sessionId} row={row} />
            ))}
          </Table>
        </div>
      ) : (
        <Empty title="This workspace has no scorecard yet">
          <p>The bundled tasks run as real sessions, with faults injected. A paid model is paid for each of them.</p>
        </Empty>
      )}
    </>
  );
}

function describe({ tasks, model, durationMs, finishedAt }: Scorecard): string {
  return [plural(tasks, "task"), model, formatDuration(durationMs), formatTime(finishedAt)].filter(Boolean).join(" · ");
}

function Figures({ scorecard }: { scorecard: Scorecard }): VNode {
  const figures = {
    "Tool correctness": rate(scorecard.toolCorrectness),
    "Argument correctness": rate(scorecard.argumentCorrectness),
    "Task completion": rate(scorecard.taskCompletion),
    "Faults recovered": `${scorecard.faultsRecovered} / ${scorecard.faultsInjected}`,
    "Average steps": scorecard.averageSteps.toFixed(1),
    Tokens: formatCount(scorecard.tokens),
    Cost: formatCost(scorecard.cost),
  };
  return (
    <>
      <dl class="figures">
        {Object.entries(figures).map(([name, value]) => (
          <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      {scorecard.model === "offline/planner" && (
        <p class="note">The offline planner stood in, so these figures measure the machinery, not a model.</p>
      )}
    </>
  );
}

function Task({ row }: { row: TaskRow }): VNode {
  const reply = oneLine(row.problem ?? row.text.trim().split("\n\n")[0]!, 300);
  return (
    <tr>
      <td>
        <State state={row.passed ? "passed" : "failed"} />
      </td>
      <td>
        <a href={sessionLink(row.sessionId)}>{oneLine(row.prompt, 200)}</a>
      </td>
      <td title={reply}>{row.completed ? reply : `Expected ${oneLine(String(row.expected.answer))}. ${reply}`}</td>
      <td>{rate(row.toolCorrectness)}</td>
      <td>{rate(row.argumentCorrectness)}</td>
      <td>{row.faultsInjected > 0 ? `${row.faultsRecovered} / ${row.faultsInjected}` : "–"}</td>
      <td>{formatDuration(row.durationMs)}</td>
    </tr>
  );
}
