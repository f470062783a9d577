import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../../../core/errors.ts";
import { isJsonObject, type Json } from "../../../../core/json.ts";
import type { ListedCall } from "../../../../core/ledger.ts";
import { countByTool, describeCounts } from "../../../../core/plan.ts";
import { formatCount, oneLine } from "../../../../core/text.ts";
import type { AmendPreview, WholeCall } from "../../../index.ts";
import { get, newKey, post, sessionPath } from "../api.ts";
import { useAction, useKept } from "../hooks.ts";
import { Fold, LongList, Problem } from "../parts.tsx";
import { Data } from "../text/code.tsx";
import type { Work } from "./timeline.ts";

const LISTS = {
  reused: ["reused, and not done again", "completed"],
  uncertain: ["uncertain, and not sent again", "warning"],
  runAgain: ["to run again", "running"],
  new: ["new", "running"],
  noLongerMade: ["done before, and no longer asked for", "failed"],
} as const;

/** What the server foresaw for one version of the source. */
interface Look {
  source: string;
  uncertainCount: number | undefined;
  /** Missing if no earlier script has left anything to amend. */
  preview?: AmendPreview;
  key: string;
}

interface Props {
  sessionId: string;
  script: Work;
  uncertainCount: number | undefined;
  onSent(): void;
}

/** The button that amends exists only while what is listed above it is of the source in the editor. */
export function Amend({ sessionId, script: { start, result }, uncertainCount, onSent }: Props): VNode {
  const { language, source: original } = start.script!;
  const [{ source, isEditing }, keep] = useKept(`amend/${start.id}`, { source: original, isEditing: false });
  const [lastLook, setLook] = useState<Look>();
  const look = lastLook?.source === source && lastLook.uncertainCount === uncertainCount ? lastLook : undefined;
  const action = useAction();
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    if (isEditing) form.current!.lastElementChild!.scrollIntoView({ block: "nearest" });
  }, [isEditing, lastLook, action.error]);

  const path = sessionPath(sessionId, "/amend");
  const body = { script: source, language };
  const takeLook = (): void =>
    action.run(async () => {
      const preview = await post<AmendPreview>(path, { ...body, dryRun: true }).catch((error: unknown) => {
        if (!messageOf(error).includes("nothing to amend")) throw error;
        return undefined;
      });
      setLook({ source, uncertainCount, preview, key: newKey() });
    });
  const run = ({ preview, key }: Look): void =>
    action.run(async () => {
      if (preview) await post(path, { ...body, force: preview.refusal !== null, detach: true }, key);
      else await post("sessions", { ...body, input: await inputOf(sessionId, start.id), sessionId, detach: true }, key);
      onSent();
    });

  if (!isEditing) {
    return (
      <div class="controls">
        <button onClick={() => keep({ isEditing: true })}>Edit and amend</button>
        <span class="muted">Fix the script, and go on without repeating what was done.</span>
      </div>
    );
  }
  return (
    <form
      ref={form}
      class="amend"
      aria-label="Amend"
      onSubmit={(event) => {
        event.preventDefault();
        if (look) run(look);
        else takeLook();
      }}
    >
      <Editor
        source={source}
        faultyLine={source === original ? (result?.error as { line?: number } | undefined)?.line : undefined}
        onInput={(text) => keep({ source: text })}
        onEnter={takeLook}
      />
      <div role="status">{look && <Forecast preview={look.preview} />}</div>
      <Problem text={action.error} />
      <div class="controls">
        <button class={look?.preview?.refusal ? "danger" : "primary"} aria-disabled={action.busy}>
          {!look
            ? "See what will be reused"
            : !look.preview
              ? "Run it"
              : look.preview.refusal
                ? "Amend anyway"
                : "Amend"}
        </button>
        <button type="button" class="quiet" onClick={() => keep({ isEditing: false })}>
          Close
        </button>
      </div>
    </form>
  );
}

/** The log has only the start of a long input. */
async function inputOf(sessionId: string, scriptId: string): Promise<Json | undefined> {
  const { arguments: given } = await get<WholeCall>(sessionPath(sessionId, `/calls/${scriptId}`));
  return isJsonObject(given) ? given.input : undefined;
}

function Editor(props: { source: string; faultyLine?: number; onInput(text: string): void; onEnter(): void }): VNode {
  const lines = props.source.split("\n");
  return (
    <div class="editor mono">
      <div class="gutter" aria-hidden="true">
        {lines.map((_, index) => (
          <div class={index + 1 === props.faultyLine ? "failed toned" : ""}>{index + 1}</div>
        ))}
      </div>
      <textarea
        aria-label="Script"
        rows={lines.length + 1}
        wrap="off"
        spellcheck={false}
        autocapitalize="off"
        required
        value={props.source}
        onInput={(event) => props.onInput(event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && props.onEnter()}
      />
    </div>
  );
}

function Forecast({ preview }: { preview: AmendPreview | undefined }): VNode {
  if (!preview) return <p class="muted">Nothing has run yet, so there is nothing to reuse.</p>;
  const lists = (Object.keys(LISTS) as (keyof typeof LISTS)[]).filter((name) => preview[name].length > 0);
  return (
    <>
      {lists.length === 0 && preview.complete && <p class="muted">There is nothing to reuse, and no new effect.</p>}
      {lists.map((name) => (
        <CallList calls={preview[name]} title={LISTS[name][0]} tone={LISTS[name][1]} />
      ))}
      {!preview.complete && (
        <p class="remark warning">It could not be foreseen to its end, so it may do more, or fail.</p>
      )}
      {preview.refusal && <Problem text={preview.refusal} />}
    </>
  );
}

function CallList({ calls, title, tone }: { calls: ListedCall[]; title: string; tone: string }): VNode {
  const summary = (
    <>
      <span class="dot" />
      <span class="label">
        <b>
          {formatCount(calls.length)} {title}
        </b>{" "}
        {describeCounts(countByTool(calls))}
      </span>
    </>
  );
  const drawCall = (call: ListedCall): VNode => (
    <Fold summary={<span class="label">{oneLine(call.summary, 200)}</span>}>
      {() => <Data text={JSON.stringify(call.arguments)} />}
    </Fold>
  );
  return (
    <Fold class={tone} open={calls.length <= 5} summary={summary}>
      {() => (
        <div class="calls scrolls">
          <LongList items={calls} batch={50} height={26}>
            {drawCall}
          </LongList>
        </div>
      )}
    </Fold>
  );
}
