import type { VNode } from "preact";
import { describeBacktestRun, summarizeBacktest } from "../../../../core/backtest.ts";
import { countByTool, describeCounts } from "../../../../core/plan.ts";
import { plural, printable } from "../../../../core/text.ts";
import type { PlannedCall, ScheduleDetails } from "../../../index.ts";
import { Badge, Fold, LongList, Problem, sessionLink } from "../parts.tsx";
import { Code } from "../text/code.tsx";
import { Diff } from "../text/diff.tsx";
import { Markdown } from "../text/markdown.tsx";
import { Preview, useArmed, useDecider, Verdicts } from "./parts.tsx";

interface Props {
  proposal: NonNullable<ScheduleDetails["proposal"]>;
  onDecided(): void;
}

/** A model's patch for a job whose run failed. */
export function Proposal({ proposal, onDecided }: Props): VNode {
  const { sessionId, request, run, baseVersion, explanation, diff, backtest, reused, plan } = proposal;
  const decider = useDecider(sessionId, onDecided);
  const isArmed = useArmed();
  const drawCall = (call: PlannedCall): VNode => (
    <div class="planned">
      <div class="line-up">
        <code>{printable(call.summary)}</code>
        {!call.firm && <Badge text="not known in full" />}
        {call.verdict === "deny" && <Badge text="denied" />}
      </div>
      <Preview call={call} under={call.summary} />
    </div>
  );
  const judged = (
    <>
      <span class="label">
        <b>Backtest</b> {summarizeBacktest(backtest)}
      </span>
      <Badge text={backtest.verdict} />
    </>
  );
  const left = (
    <span class="label">
      <b>Left to do</b> {describeCounts(countByTool(plan.calls)) || "nothing"} · {plural(reused, "finished call")}{" "}
      reused
    </span>
  );
  return (
    <div class="review card proposal" role="region" aria-label="Proposed repair">
      <header class="controls">
        <h2>A repair of version {baseVersion} is proposed</h2>
        <a href={sessionLink(run)}>The failed run</a>
        <a href={sessionLink(sessionId)}>How it was made</a>
      </header>
      <div class="subject">
        <Markdown text={explanation} />
        <Diff text={diff} />
        <Fold open={backtest.verdict !== "same"} summary={judged}>
          {() => <Code text={backtest.runs.flatMap((each) => describeBacktestRun(each)).join("\n") || "No run."} />}
        </Fold>
        <Fold open summary={left}>
          {() => (
            <div class="calls scrolls">
              <LongList items={plan.calls} batch={20} height={110}>
                {drawCall}
              </LongList>
            </div>
          )}
        </Fold>
        {!plan.complete && <p class="remark warning">It may do more than this. {printable(plan.reason ?? "")}</p>}
      </div>
      <footer>
        <Problem text={decider.error} />
        <Verdicts decider={decider} request={request}>
          <button
            class="primary"
            disabled={!isArmed}
            aria-disabled={decider.busy}
            onClick={() => decider.decide("approve", { request })}
          >
            Approve the repair
          </button>
        </Verdicts>
      </footer>
    </div>
  );
}
