import type { VNode } from "preact";
import type { PendingRequest } from "../../../../core/session.ts";
import { oneLine, plural } from "../../../../core/text.ts";
import { sessionPath } from "../api.ts";
import { Data, Paged } from "../code.tsx";
import { useResource } from "../hooks.ts";

interface Props {
  pending: PendingRequest[];
  busy: boolean;
  send(verb: string, body: object): void;
}

/** The oldest request. A decision names it, so none lands on a request that the person has not seen. */
export function Requests({ pending, busy, send }: Props): VNode {
  const oldest = pending[0]!;
  const isShortened = oldest.kind === "approval" && oldest.shortened !== undefined;
  const whole = useResource<PendingRequest>(
    isShortened ? sessionPath(oldest.sessionId, `/requests/${oldest.id}`) : undefined,
  );
  const request = whole.data ?? oldest;
  const decide = (verb: string, body: object = {}): void =>
    send(verb, { request: request.id, by: "web page", ...body });
  const isApproval = request.kind === "approval";
  return (
    <form
      key={request.id}
      class="request"
      aria-label={isApproval ? "Approval" : "Question"}
      // The second half of a double click could land on the next request.
      onClickCapture={(event) => event.detail > 1 && event.stopPropagation()}
      onSubmit={(event) => {
        event.preventDefault();
        decide("answer", { answer: new FormData(event.currentTarget).get("answer") });
      }}
    >
      <h2 aria-live="polite">
        <code>{oneLine(request.tool)}</code> {isApproval ? "needs your approval" : "has a question"}
        {pending.length > 1 && <span class="muted"> · {plural(pending.length - 1, "other request")} after it</span>}
      </h2>
      <div class="subject" tabIndex={0}>
        {isShortened && !whole.data && <p class="muted">This is shortened. {whole.error ?? "Loading all of it…"}</p>}
        <Paged text={isApproval ? request.preview : request.message} />
        {(isApproval || request.schema !== undefined) && (
          <details>
            <summary>{isApproval ? "Arguments" : "The answer's schema"}</summary>
            {isShortened ? (
              <Paged text={JSON.stringify(request.arguments, null, 2)} />
            ) : (
              <Data text={JSON.stringify(isApproval ? request.arguments : request.schema)} />
            )}
          </details>
        )}
      </div>
      <div class="controls">
        {isApproval ? (
          <button type="button" class="primary" aria-disabled={busy} onClick={() => decide("approve")}>
            Approve
          </button>
        ) : (
          <>
            <input name="answer" aria-label="Answer" autocomplete="off" size={40} required />
            <button class="primary" aria-disabled={busy}>
              Answer
            </button>
          </>
        )}
        <button type="button" aria-disabled={busy} onClick={() => decide("deny")}>
          Deny
        </button>
        {isApproval && request.rules.length > 0 && (
          <button type="button" class="quiet" aria-disabled={busy} onClick={() => decide("approve", { always: true })}>
            Always allow <code>{oneLine(request.rules.join(", "), 400)}</code>
          </button>
        )}
      </div>
    </form>
  );
}
