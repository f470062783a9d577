import type { VNode } from "preact";
import { useContext } from "preact/hooks";
import { formatCost } from "../../../../core/format.ts";
import { SESSION_STATES } from "../../../../core/session.ts";
import { formatCount, oneLine } from "../../../../core/text.ts";
import { totalTokens } from "../../../../core/usage.ts";
import type { SessionSummary } from "../../../index.ts";
import { shownState } from "../../../status.ts";
import { MeContext } from "../access.ts";
import { useKept, useResource, useSettled } from "../hooks.ts";
import { Empty, formatAge, formatTime, Problem, Search, sessionLink, State, Table } from "../parts.tsx";

const PAGE = 100;

export function SessionsTab(): VNode {
  const me = useContext(MeContext);
  const [filter, keep] = useKept("sessions", { search: "", state: "", scorecard: false, limit: PAGE });
  const { state, scorecard, limit } = filter;
  const search = useSettled(filter.search.trim(), 200);
  const query = Object.entries({ search, state, scorecard: String(scorecard), limit: String(limit) });
  // A search reads every session, so it is not repeated.
  const {
    data,
    latest: sessions,
    error,
  } = useResource<SessionSummary[]>(
    `sessions?${new URLSearchParams(query.filter(([, value]) => value))}`,
    search ? undefined : 3000,
  );
  const isFiltered = search || state || scorecard;
  return (
    <>
      <div class="heading">
        <div class="controls filters">
          <Search
            label="Search sessions"
            value={filter.search}
            onInput={(text) => keep({ search: text, limit: PAGE })}
          />
          <select aria-label="State" value={state} onChange={(event) => keep({ state: event.currentTarget.value })}>
            <option value="">Any state</option>
            {SESSION_STATES.map((name) => (
              <option>{name}</option>
            ))}
          </select>
          {me.operator && (
            <label class="muted">
              <input
                type="checkbox"
                role="switch"
                checked={scorecard}
                onChange={() => keep({ scorecard: !scorecard })}
              />
              Scorecard's sessions
            </label>
          )}
        </div>
        <button class="new wide-only" onClick={() => (location.hash = "#/run")}>
          New session
        </button>
      </div>
      <Problem text={error} />
      {data?.length === 0 && (
        <Empty title={isFiltered ? "No session matches" : "There are no sessions yet"}>
          {search && <p>The search looks at ids, titles, prompts and the latest reply.</p>}
        </Empty>
      )}
      {!!sessions?.length && (
        <div class="sheet sessions" aria-busy={!data}>
          <Table columns={["State", "Session", "Id", "Turns", "Tokens", "Cost", "Last used"]}>
            {sessions.map(({ sessionId, state, denied, title, user, turns, usage, updatedAt }) => (
              <tr key={sessionId}>
                <td>
                  <State state={shownState({ state, denied })} />
                </td>
                <td>
                  {user && user !== me.user && `${oneLine(user)} · `}
                  <a href={sessionLink(sessionId)}>{oneLine(title, 200) || sessionId}</a>
                </td>
                <td class="mono">{sessionId}</td>
                <td>{turns}</td>
                <td>{formatCount(totalTokens(usage))}</td>
                <td>{usage.cost === null ? "unknown" : formatCost(usage.cost)}</td>
                <td title={formatTime(updatedAt)}>{formatAge(updatedAt)}</td>
              </tr>
            ))}
          </Table>
          {sessions.length >= limit && (
            <button onClick={() => keep({ limit: limit + PAGE })}>Show older sessions</button>
          )}
        </div>
      )}
    </>
  );
}
