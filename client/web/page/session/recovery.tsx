// What a script that did not finish has left behind, and the ways to go on from it.

import type { VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import { type Json, parseJson } from "../../../../core/json.ts";
import { formatCount, oneLine, printable } from "../../../../core/text.ts";
import type { SessionDetails, UncertainCall } from "../../../index.ts";
import { MeContext } from "../access.ts";
import { BY, post, sessionPath } from "../api.ts";
import { useAction } from "../hooks.ts";
import { Badge, dropSecondClick, Problem } from "../parts.tsx";
import { Amend } from "./amend.tsx";
import type { Timeline } from "./timeline.ts";

interface Props {
  details: SessionDetails;
  timeline: Timeline;
  refresh(): void;
}

export function Recovery({ details: { sessionId }, timeline: { account, unfinished }, refresh }: Props): VNode | null {
  if (!unfinished && !account?.uncertainCount) return null;
  const unlisted = account ? account.uncertainCount - account.uncertain.length : 0;
  return (
    <section class="recovery" aria-label="Unfinished script" onClickCapture={dropSecondClick}>
      {Object.entries({ Done: account?.done, Failed: account?.failed }).map(
        ([title, lines]) =>
          !!lines?.length && (
            <div>
              <h3>{title}</h3>
              {lines.map((line) => (
                <p>{printable(line)}</p>
              ))}
            </div>
          ),
      )}
      {!!account?.uncertainCount && (
        <div class="uncertain-calls">
          <h3>These may or may not have taken effect. None is sent again until someone says which.</h3>
          {account.uncertain.map((call) => (
            <Uncertain key={call.id} sessionId={sessionId} call={call} />
          ))}
          {unlisted > 0 && <p class="muted">{formatCount(unlisted)} more are listed after the next amend or resume.</p>}
        </div>
      )}
      {unfinished && (
        <Amend
          key={unfinished.start.id}
          sessionId={sessionId}
          script={unfinished}
          uncertainCount={account?.uncertainCount}
          onSent={refresh}
        />
      )}
    </section>
  );
}

function readResult(text: string): Json | undefined {
  try {
    return text.trim() ? parseJson(text) : undefined;
  } catch {
    throw new Error('Give the result as JSON, such as {"id": 1} or "sent", or leave it empty.');
  }
}

function Uncertain({ sessionId, call }: { sessionId: string; call: UncertainCall }): VNode {
  const me = useContext(MeContext);
  const [result, setResult] = useState("");
  const action = useAction();
  const resolve = (word: () => object): void =>
    action.run(async () => post(sessionPath(sessionId, "/resolve"), { call: call.id, by: BY, ...word() }));
  return (
    <div class="uncertain-call" role="group" aria-label={oneLine(call.summary)}>
      <p>
        <code>{printable(call.summary)}</code> <Badge text={call.cause} tone="warning" />
      </p>
      {me.approver ? (
        <div class="controls">
          <input
            aria-label="Its result"
            placeholder="Its result as JSON, if the script needs it"
            value={result}
            onInput={(event) => setResult(event.currentTarget.value)}
          />
          <button
            aria-disabled={action.busy}
            onClick={() => resolve(() => ({ done: true, value: readResult(result) }))}
          >
            It took effect
          </button>
          <button aria-disabled={action.busy} onClick={() => resolve(() => ({ retry: true }))}>
            It did not
          </button>
        </div>
      ) : (
        <p class="muted">An approver has to say what became of it.</p>
      )}
      <Problem text={action.error} />
    </div>
  );
}
