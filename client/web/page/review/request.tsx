import type { ComponentChildren, VNode } from "preact";
import { choiceOf, describeAnswer } from "../../../../core/choices.ts";
import type { Json } from "../../../../core/json.ts";
import { oneLine, plural, printable } from "../../../../core/text.ts";
import type { PendingRequest } from "../../../index.ts";
import { sessionPath } from "../api.ts";
import { useResource } from "../hooks.ts";
import { dropSecondClick, formatTime, Problem } from "../parts.tsx";
import { Link, Markdown } from "../text/markdown.tsx";
import { type Decider, Deny, Preview, useArmed, Verdicts } from "./parts.tsx";

/** A preview of more lines than this gets a pane of its own. */
const BRIEF_LINES = 16;

interface Props<Kind = PendingRequest["kind"]> {
  sessionId: string;
  request: Extract<PendingRequest, { kind: Kind }>;
  decider: Decider;
}

export function RequestCard(props: Props & { others: number; children?: ComponentChildren }): VNode {
  const { request, others, children } = props;
  const isApproval = request.kind === "approval";
  const isLong = isApproval && (request.shortened !== undefined || request.preview.split("\n").length > BRIEF_LINES);
  return (
    <section
      class={`review ${isLong ? "pane" : "card column"}`}
      aria-label={isApproval ? "Approval" : "Question"}
      tabIndex={-1}
      onClickCapture={dropSecondClick}
    >
      <header class="controls">
        <h2 aria-live="polite">
          <code>{oneLine(request.tool)}</code> {isApproval ? "needs approval" : "has a question"}
        </h2>
        {others > 0 && <span class="muted">{plural(others, "other request")} after it</span>}
        {isApproval && request.expiresAt && <span class="muted">Expires {formatTime(request.expiresAt)}</span>}
        {children}
      </header>
      {isApproval ? <Approval {...props} request={request} /> : <Question {...props} request={request} />}
    </section>
  );
}

/** A shortened request cannot be approved until all of it is on show. */
function Approval({ sessionId, request, decider }: Props<"approval">): VNode {
  const { id, shortened, rules } = request;
  const { data, error } = useResource<typeof request>(shortened && sessionPath(sessionId, `/requests/${id}`));
  const whole = shortened ? data : request;
  const isReady = useArmed() && whole !== undefined;
  const approve = (always?: true): void => decider.decide("approve", { request: id, always });
  return (
    <>
      <div class="subject scrolls" tabIndex={0}>
        {whole ? <Preview call={whole} /> : <p class="muted">{error ?? "Loading…"}</p>}
      </div>
      <footer>
        <Problem text={decider.error} />
        <Verdicts decider={decider} request={id}>
          <button class="primary" disabled={!isReady} aria-disabled={decider.busy} onClick={() => approve()}>
            Approve
          </button>
          {rules.length > 0 && (
            <button class="quiet always" disabled={!isReady} aria-disabled={decider.busy} onClick={() => approve(true)}>
              Always allow <code>{oneLine(rules.join(", "), 400)}</code>
            </button>
          )}
        </Verdicts>
      </footer>
    </>
  );
}

function Question({ request: { id, message, schema, url }, decider }: Props<"question">): VNode {
  const choice = choiceOf(schema);
  const options = choice?.isMultiple ? undefined : choice?.options;
  const form = describeAnswer(schema);
  const answer = (value: Json): void => decider.decide("answer", { request: id, answer: value });
  return (
    <>
      <div class="subject scrolls" tabIndex={0}>
        <Markdown text={message} />
        {url && <Link href={url}>{printable(url)}</Link>}
        {!options && form.length > 0 && (
          <p class="muted verbatim">{form.length === 1 ? `Expected: ${form[0]}` : form.join("\n")}</p>
        )}
      </div>
      <footer>
        <Problem text={decider.error} />
        <div class="controls">
          {options?.map(({ value, label }, index) => (
            <button aria-disabled={decider.busy} onClick={() => answer(choice!.isNumbered ? String(index + 1) : value)}>
              {oneLine(label, 500)}
            </button>
          )) ?? (
            <form
              class="controls answer"
              onSubmit={(event) => {
                event.preventDefault();
                answer(String(new FormData(event.currentTarget).get("answer")));
              }}
            >
              <input name="answer" aria-label="Answer" placeholder="Your answer" autocomplete="off" required />
              <button class="primary" aria-disabled={decider.busy}>
                Answer
              </button>
            </form>
          )}
          <Deny decider={decider} request={id} />
        </div>
      </footer>
    </>
  );
}
