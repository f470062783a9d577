import type { ComponentChildren, VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import { type ShownCall, unseenArguments } from "../../../../core/plan.ts";
import { MeContext } from "../access.ts";
import { BY, post, sessionPath } from "../api.ts";
import { type Action, useAction, useSettled } from "../hooks.ts";
import { Code } from "../text/code.tsx";
import { Diff } from "../text/diff.tsx";

const ARMING_MS = 400;

export interface Decider extends Pick<Action, "busy" | "error"> {
  decide(verb: "approve" | "deny" | "answer", body: object): void;
}

/** `onDecided` is also called after a refusal, since that often means that what is on show is out of date. */
export function useDecider(sessionId: string, onDecided: (settled: string[]) => void): Decider {
  const { busy, error, run } = useAction();
  const decide: Decider["decide"] = (verb, body) =>
    run(async () => {
      let settled: string[] = [];
      try {
        ({ settled } = await post<{ settled: string[] }>(sessionPath(sessionId, `/${verb}`), { by: BY, ...body }));
      } finally {
        onDecided(settled);
      }
    });
  return { busy, error, decide };
}

/** A plan or a request can take another's place by itself. A click that was meant for that one must not approve it. */
export function useArmed(): boolean {
  return useSettled(true, ARMING_MS, false);
}

/** All that a call would do. What `under`, the text above it, already says is not said again. */
export function Preview({ call, under = "" }: { call: ShownCall; under?: string }): VNode {
  const { preview, previewLanguage } = call;
  if (previewLanguage === "diff") return <Diff text={preview} under={under} />;
  const unseen = unseenArguments(call).join("\n");
  const language = previewLanguage ?? (preview.startsWith("{") ? "json" : "");
  return (
    <>
      {under !== `${call.tool}: ${preview}` && <Code text={preview} language={language} />}
      {unseen && <Code text={unseen} />}
    </>
  );
}

interface DenyProps {
  decider: Decider;
  /** Without one, all that wait in the session are denied. */
  request?: string;
}

/** `children` are the buttons that approve. A session's own user may only deny, unless they are an approver. */
export function Verdicts({ children, ...deny }: DenyProps & { children: ComponentChildren }): VNode {
  return (
    <div class="controls">
      {useContext(MeContext).approver ? children : <span class="muted">It waits for an approver.</span>}
      <Deny {...deny} />
    </div>
  );
}

export function Deny({ decider, request }: DenyProps): VNode {
  const [reason, setReason] = useState("");
  return (
    <form
      class="controls deny"
      onSubmit={(event) => {
        event.preventDefault();
        decider.decide("deny", { request, all: request === undefined, reason: reason.trim() || undefined });
      }}
    >
      <input
        aria-label="Reason to deny"
        placeholder="Reason to deny (optional)"
        autocomplete="off"
        value={reason}
        onInput={(event) => setReason(event.currentTarget.value)}
      />
      <button aria-disabled={decider.busy}>Deny</button>
    </form>
  );
}
