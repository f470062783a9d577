import type { VNode } from "preact";
import { useContext, useMemo } from "preact/hooks";
import { countByTool, describeCounts } from "../../../../core/plan.ts";
import { formatCount, oneLine, plural, printable } from "../../../../core/text.ts";
import type { Plan, PlannedCall } from "../../../index.ts";
import { MeContext } from "../access.ts";
import { useKept } from "../hooks.ts";
import { Badge, dropSecondClick, Fold, LongList, Problem, Search } from "../parts.tsx";
import { type Decider, Preview, useArmed, Verdicts } from "./parts.tsx";

const CALLS_AT_ONCE = 20;
const CALL_HEIGHT = 110;
const LATER = "Not known in full yet, so each asks when its turn comes";
const DENIED = "Denied already";

interface Item extends PlannedCall {
  index: number;
  /** Whether approving the plan lets it run, so that it can be struck out. */
  isCovered: boolean;
  /** The same in a later plan of the script, so that a call which was struck out stays so. */
  identity: string;
}

interface Props {
  plan: Plan;
  script: string;
  decider: Decider;
  onCallByCall(): void;
}

function itemsOf({ calls }: Plan): Item[] {
  const seen = new Map<string, number>();
  return calls.map((call, index) => {
    const same = JSON.stringify([call.tool, call.arguments]);
    seen.set(same, (seen.get(same) ?? 0) + 1);
    return { ...call, index, isCovered: call.firm && call.verdict !== "deny", identity: `${seen.get(same)}${same}` };
  });
}

/** The rarest tool comes first, so that one odd call is not lost behind thousands that are alike. */
function groupsOf(items: Item[]): [title: string, Item[]][] {
  const groups = Map.groupBy(items, (item) => (item.isCovered ? item.tool : item.verdict === "deny" ? DENIED : LATER));
  const rank = ([, members]: [string, Item[]]): number => (members[0]!.isCovered ? members.length : items.length + 1);
  return [...groups].sort((a, b) => rank(a) - rank(b));
}

export function PlanReview({ plan, script, decider, onCallByCall }: Props): VNode {
  const { approver } = useContext(MeContext);
  const [{ search, struck }, keep] = useKept(`plan/${script}`, { search: "", struck: new Set<string>() });
  const isArmed = useArmed();
  const items = useMemo(() => itemsOf(plan), [plan]);
  const texts = useMemo(
    () => items.map((item) => `${item.summary}\n${item.preview}\n${item.identity.replace(/^\d+/, "")}`.toLowerCase()),
    [items],
  );
  const wanted = search.trim().toLowerCase();
  const matches = useMemo(() => items.filter(({ index }) => texts[index]!.includes(wanted)), [items, wanted]);
  const covered = useMemo(() => items.filter(({ isCovered }) => isCovered), [items]);
  const strike = covered.filter(({ identity }) => struck.has(identity)).map(({ index }) => index);

  const toggle = (chosen: Item[]): void => {
    const next = new Set(struck);
    const restores = chosen.every(({ identity }) => struck.has(identity));
    for (const { identity } of chosen) next[restores ? "delete" : "add"](identity);
    keep({ struck: next });
  };
  const list = useMemo(
    () =>
      groupsOf(matches).map(([title, members]) => (
        <Group key={title} title={title} members={members} struck={struck} onToggle={approver ? toggle : undefined} />
      )),
    [matches, struck],
  );
  const approved = covered.length - strike.length;
  const verdicts = [
    approved > 0 && `approve ${plural(approved, "call")}`,
    strike.length > 0 && `deny ${approved > 0 ? formatCount(strike.length) : plural(strike.length, "call")}`,
  ];

  return (
    <section class="review pane plan" aria-label="Plan" tabIndex={-1}>
      <header>
        <div class="controls">
          <h2 aria-live="polite">Plan: {describeCounts(countByTool(covered))}</h2>
          <button class="quiet" onClick={onCallByCall}>
            {approver ? "Go call by call" : "Close"}
          </button>
        </div>
        <div class="controls">
          <Search label="Search the plan" value={search} onInput={(text) => keep({ search: text })} />
          <span class="muted" role="status">
            {wanted && `${formatCount(matches.length)} of `}
            {plural(items.length, "call")}
          </span>
        </div>
        {!plan.complete && (
          <p class="remark warning">
            The script may do more than this, and will ask for it. {printable(plan.reason ?? "")}
          </p>
        )}
      </header>
      {/* It is drawn last, but comes before the list so that Tab need not pass every call to reach it. */}
      <footer onClickCapture={dropSecondClick}>
        <Problem text={decider.error} />
        {strike.length > 0 && (
          <p class="remark">A call that is struck out fails as denied, which ends the script unless it catches that.</p>
        )}
        {approver && wanted && (
          <p class="remark">The button is for the whole plan, not only for what the search found.</p>
        )}
        <Verdicts decider={decider}>
          <button
            class="primary"
            disabled={!isArmed}
            aria-disabled={decider.busy}
            onClick={() => decider.decide("approve", { plan: plan.id, strike })}
          >
            {verdicts
              .filter(Boolean)
              .join(", ")
              .replace(/^./, (first) => first.toUpperCase())}
          </button>
        </Verdicts>
      </footer>
      <div key={wanted} class="subject scrolls" tabIndex={0}>
        {matches.length > 0 ? list : <p class="nothing">No call matches “{oneLine(search)}”.</p>}
      </div>
    </section>
  );
}

interface GroupProps {
  title: string;
  members: Item[];
  struck: ReadonlySet<string>;
  onToggle: ((items: Item[]) => void) | undefined;
}

function Group({ title, members, struck, onToggle }: GroupProps): VNode {
  const toggle = members[0]!.isCovered ? onToggle : undefined;
  const struckCount = toggle ? members.filter(({ identity }) => struck.has(identity)).length : 0;
  const summary = (
    <>
      <b>{oneLine(title)}</b>
      <span class="muted">{formatCount(members.length)}</span>
      {struckCount > 0 && <Badge text={`${formatCount(struckCount)} struck out`} tone="denied" />}
    </>
  );
  const drawCall = (item: Item): VNode => {
    const isStruck = item.isCovered && struck.has(item.identity);
    return (
      <div
        key={item.index}
        class={isStruck ? "planned struck" : "planned"}
        role="group"
        aria-label={`Call ${item.index + 1}`}
      >
        <div class="line-up">
          <span class="tally">{item.index + 1}</span>
          <code>{printable(item.summary)}</code>
          {item.verdict === "allow" && item.firm && <Badge text="needs no approval" />}
          {toggle && (
            <button class="quiet small" onClick={() => toggle([item])}>
              {isStruck ? "Restore" : "Strike out"}
            </button>
          )}
        </div>
        <Preview call={item} under={item.summary} />
      </div>
    );
  };
  return (
    <div class="group" role="group" aria-label={oneLine(title)}>
      {toggle && members.length > 1 && (
        <button class="quiet small all" onClick={() => toggle(members)}>
          {struckCount === members.length ? "Restore" : "Strike out"} these {formatCount(members.length)}
        </button>
      )}
      <Fold open summary={summary}>
        {() => (
          <LongList items={members} batch={CALLS_AT_ONCE} height={CALL_HEIGHT}>
            {drawCall}
          </LongList>
        )}
      </Fold>
    </div>
  );
}
