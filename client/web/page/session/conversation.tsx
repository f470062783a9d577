import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { formatCount } from "../../../../core/text.ts";
import type { SessionDetails, TurnMessages } from "../../../index.ts";
import { isUnderWay } from "../../../status.ts";
import { sessionPath } from "../api.ts";
import { useResource } from "../hooks.ts";
import { Code } from "../text/code.tsx";
import { Markdown } from "../text/markdown.tsx";
import { EntryView, Prompt, Thought } from "./entries.tsx";
import { Recovery } from "./recovery.tsx";
import type { Entry, Timeline, TimelineTurn } from "./timeline.ts";

/** A longer conversation opens with its latest turns, and a button shows as many more. */
const TURNS_AT_ONCE = 50;
const NEAR_END_PIXELS = 40;

interface Props {
  details: SessionDetails;
  timeline: Timeline;
  seq: number;
  /** How many prompts the person has sent from here. Each brings the end into view. */
  sent: number;
  refresh(): void;
}

export function Conversation({ details, timeline, seq, sent, refresh }: Props): VNode {
  const { sessionId, state, lastEvent } = details;
  const isCaughtUp = useRef(false);
  isCaughtUp.current ||= seq >= lastEvent;
  const inherited = useInheritedTurns(details, timeline, isCaughtUp.current);
  const turns = isCaughtUp.current ? [...inherited, ...timeline.turns] : [];
  const [pages, setPages] = useState(1);
  // Counted when the conversation opens, so that no turn goes from under a reader as new ones come.
  const opening = useMemo(() => turns.length, [isCaughtUp.current, inherited]);
  const earlier = Math.max(0, Math.min(opening, turns.length) - pages * TURNS_AT_ONCE);
  // The log can be ahead of the details, whose queue would then hold a prompt that already shows.
  const queued = details.queued.slice(timeline.inputs.filter((at) => at > lastEvent).length);

  const scroller = useRef<HTMLDivElement>(null);
  const [isAtEnd, setAtEnd] = useState(true);
  const follows = useRef(true);
  const fromEnd = useRef(0);
  const measure = (): void => {
    const { scrollHeight, scrollTop, clientHeight } = scroller.current!;
    const before = fromEnd.current;
    fromEnd.current = scrollHeight - scrollTop;
    if (clientHeight === 0) return;
    // Only the reader leaves the end. A window that shrinks does not.
    follows.current =
      fromEnd.current - clientHeight < NEAR_END_PIXELS || (follows.current && fromEnd.current === before);
    setAtEnd(follows.current);
  };
  const toEnd = (): void => {
    scroller.current!.scrollTop = scroller.current!.scrollHeight;
    measure();
  };
  useLayoutEffect(() => void (follows.current && toEnd()), [seq, details, inherited]);
  useLayoutEffect(toEnd, [sent]);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => follows.current && toEnd());
    observer.observe(scroller.current!);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    if (pages > 1) scroller.current!.scrollTop = scroller.current!.scrollHeight - fromEnd.current;
  }, [pages]);

  return (
    <div
      ref={scroller}
      class="conversation scrolls"
      role="region"
      aria-label="Conversation"
      tabIndex={0}
      onScroll={measure}
      // A click may unfold something, which the reader then wants to stay with.
      onClick={() => requestAnimationFrame(() => scroller.current && measure())}
    >
      <div class="column turns">
        {earlier > 0 && (
          <button class="more" onClick={() => setPages(pages + 1)}>
            Show earlier turns ({formatCount(earlier)})
          </button>
        )}
        {turns.slice(earlier).map((turn, index) => (
          <Turn key={earlier + index} sessionId={sessionId} turn={turn} />
        ))}
        {isCaughtUp.current && <Writing timeline={timeline} details={details} />}
        {isCaughtUp.current && !isUnderWay(state) && state !== "paused" && (
          <Recovery details={details} timeline={timeline} refresh={refresh} />
        )}
        {queued.map((input) => (
          <Prompt {...input} isQueued />
        ))}
      </div>
      <button class="to-end" hidden={isAtEnd} onClick={toEnd}>
        ↓ Latest
      </button>
    </div>
  );
}

/** A fork's own log begins where it was forked. Of the turns before that, the words are shown. */
function useInheritedTurns({ sessionId, turns }: SessionDetails, timeline: Timeline, isKnown: boolean): TimelineTurn[] {
  const firstOwn = timeline.turns.find(({ number }) => number > 0)?.number ?? turns + 1;
  const path = sessionPath(sessionId, `/messages?limit=${firstOwn - 1}`);
  const { data } = useResource<TurnMessages[]>(isKnown && firstOwn > 1 ? path : undefined);
  const entryOf = ({ role, text, media, script }: TurnMessages["messages"][number]): Entry =>
    script
      ? { kind: "script", ...script }
      : role === "user"
        ? { kind: "prompt", text, media }
        : { kind: "reply", text };
  return useMemo(
    () => (data ?? []).map(({ turn, messages }) => ({ number: turn, entries: messages.map(entryOf), version: 0 })),
    [data],
  );
}

function Turn({ sessionId, turn }: { sessionId: string; turn: TimelineTurn }): VNode {
  return useMemo(
    () => (
      <article aria-label={`Turn ${turn.number}`}>
        {turn.entries.map((entry) => (
          <EntryView sessionId={sessionId} entry={entry} />
        ))}
      </article>
    ),
    [turn, turn.version],
  );
}

/** What the model is writing, or else a sign that the session is busy. */
function Writing({ timeline, details }: Pick<Props, "timeline" | "details">): VNode | null {
  const { text, reasoning, code, retry } = timeline.draft;
  if (details.state !== "running") return null;
  return (
    <>
      {reasoning && <Thought text={reasoning} grows={!text && !code} />}
      {text && (
        <section class="reply" aria-label="Reply" aria-busy="true">
          <Markdown text={text} grows />
        </section>
      )}
      {code && <Code text={code} language="typescript" />}
      {retry && <p class="remark warning">{retry}</p>}
      {!timeline.isWorking && <span class="busy" role="img" aria-label="Working" />}
    </>
  );
}
