import type { VNode } from "preact";
import { useContext, useRef } from "preact/hooks";
import { describeCounts } from "../../../../core/plan.ts";
import { APPLY_PATCH } from "../../../../core/schedule.ts";
import { oneLine } from "../../../../core/text.ts";
import type { InboxEntry } from "../../../index.ts";
import { gistOf } from "../../../status.ts";
import { MeContext } from "../access.ts";
import { type Resource, useFocusRescue, useResource } from "../hooks.ts";
import { Badge, Empty, formatAge, Problem, sessionLink } from "../parts.tsx";
import { Review } from "../review/review.tsx";

const MOST = 200;
const REFRESH_MS = 3000;

/** One entry for each session that waits. It is read on every tab, for the count. */
export function useInbox(): Resource<InboxEntry[]> {
  return useResource(`inbox?bySession=true&limit=${MOST + 1}`, REFRESH_MS);
}

export function countOf(entries: InboxEntry[] = []): string {
  return entries.length > MOST ? `${MOST}+` : entries.length > 0 ? String(entries.length) : "";
}

function describe({ request }: InboxEntry): { kind: string; gist: string } {
  if (request.kind === "question") return { kind: "question", gist: request.message };
  if (request.plan) return { kind: "plan", gist: describeCounts(request.plan.counts) };
  if (request.tool === APPLY_PATCH) return { kind: "repair", gist: "A patch for a job whose run failed" };
  return { kind: "approval", gist: gistOf(request) };
}

export function InboxTab({
  inbox,
  sessionId,
}: {
  inbox: Resource<InboxEntry[]>;
  sessionId: string | undefined;
}): VNode {
  const me = useContext(MeContext);
  const area = useRef<HTMLDivElement>(null);
  useFocusRescue(area, ".review", ".picks a");
  const { data: entries, error } = inbox;
  const named = entries?.find((entry) => entry.sessionId === sessionId);
  // What is on show stays so when older entries appear.
  const last = useRef<string | undefined>(undefined);
  const shown = named ?? entries?.find((entry) => entry.sessionId === last.current) ?? entries?.[0];
  last.current = shown?.sessionId;

  return (
    <div ref={area} class="session">
      <Problem text={error} />
      {entries?.length === 0 && (
        <Empty title="Nothing waits for you">
          <p>Approvals, plans, questions and proposed repairs from all sessions show here.</p>
        </Empty>
      )}
      {shown && (
        <div class={named ? "split picked" : "split"}>
          <nav class="picks" aria-label="Waiting">
            {entries!.map((entry) => (
              <a key={entry.sessionId} href={`#/inbox/${entry.sessionId}`} aria-current={entry === shown}>
                <strong>{oneLine(entry.title, 200) || entry.sessionId}</strong>
                <time class="muted">{formatAge(entry.askedAt)}</time>
                <span class="gist">
                  <Badge text={describe(entry).kind} tone="waiting" />{" "}
                  {entry.user && entry.user !== me.user && `${entry.user} · `}
                  {oneLine(describe(entry).gist)}
                </span>
              </a>
            ))}
          </nav>
          <div class="picked-one" key={shown.sessionId}>
            <div class="heading">
              <a class="narrow-only" href="#/inbox">
                ← Inbox
              </a>
              <div class="title">
                <h1>{oneLine(shown.title, 200)}</h1>
                {shown.user && <span class="muted">{oneLine(shown.user)}</span>}
              </div>
              {(me.operator || shown.user === me.user) && <a href={sessionLink(shown.sessionId)}>Open the session</a>}
            </div>
            <Review
              sessionId={shown.sessionId}
              pending={[shown.request]}
              count={shown.count}
              onDecided={inbox.reload}
            />
          </div>
        </div>
      )}
    </div>
  );
}
