import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { formatCost } from "../../../../core/format.ts";
import { oneLine } from "../../../../core/text.ts";
import { totalTokens } from "../../../../core/usage.ts";
import type { SessionSummary } from "../../../index.ts";
import { useResource } from "../hooks.ts";
import { Empty, formatCount, formatTime, Problem, sessionLink, State, Table } from "../parts.tsx";

const FIRST = 100;
const MOST = 1000;

export function SessionsTab(): VNode {
  const [limit, setLimit] = useState(FIRST);
  const { data, error } = useResource<SessionSummary[]>(`sessions?limit=${limit}`, 3000);
  if (!data) return <Problem text={error} />;
  if (data.length === 0) {
    return (
      <Empty title="This workspace has no sessions yet">
        <a href="#/run">Run a task</a>
      </Empty>
    );
  }
  return (
    <div class="sheet sessions">
      <Table columns={["State", "Session", "Id", "Turns", "Tokens", "Cost", "Last used"]}>
        {data.map(({ sessionId, state, title, turns, usage, updatedAt }) => (
          <tr key={sessionId}>
            <td>
              <State state={state} />
            </td>
            <td>
              <a href={sessionLink(sessionId)}>{oneLine(title, 200) || sessionId}</a>
            </td>
            <td class="mono">{sessionId}</td>
            <td>{turns}</td>
            <td>{formatCount(totalTokens(usage))}</td>
            <td>{formatCost(usage.cost)}</td>
            <td>{formatTime(updatedAt)}</td>
          </tr>
        ))}
      </Table>
      {data.length === FIRST && limit === FIRST && <button onClick={() => setLimit(MOST)}>Show older sessions</button>}
    </div>
  );
}
