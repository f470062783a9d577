import type { VNode } from "preact";
import type { PendingRequest } from "../../../../core/session.ts";
import { oneLine, plural } from "../../../../core/text.ts";
import { Code, Data } from "../code.tsx";

interface Props {
  pending: PendingRequest[];
  busy: boolean;
  send(verb: string, body: object): void;
}

/** The oldest request. A decision names it, so none lands on a request that the person has not seen. */
export function Requests({ pending, busy, send }: Props): VNode {
  const request = pending[0]!;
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
        <Code text={isApproval ? request.preview : request.message} />
        {(isApproval || request.schema !== undefined) && (
          <details>
            <summary>{isApproval ? "Arguments" : "The answer's schema"}</summary>
            <Data text={JSON.stringify(isApproval ? request.arguments : request.schema)} />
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
