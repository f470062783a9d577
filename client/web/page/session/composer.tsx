import type { VNode } from "preact";
import { useContext, useEffect, useRef } from "preact/hooks";
import { formatBytes } from "../../../../core/format.ts";
import type { SessionState } from "../../../../core/session.ts";
import { oneLine } from "../../../../core/text.ts";
import type { Sample } from "../../../http/catalogue.ts";
import { MeContext } from "../access.ts";
import { newKey } from "../api.ts";
import { useAction, useKept, useResource, useWindowEvent } from "../hooks.ts";
import { Problem, sessionLink } from "../parts.tsx";
import { type Draft, emptyDraft, problemWith, sendDraft } from "./draft.ts";

const KINDS = { prompt: "Prompt", typescript: "TypeScript", python: "Python", cpython: "CPython" };
const SAMPLE_GROUPS = { typescript: "Scripts", prompt: "Prompts" };
const PLACEHOLDERS: Partial<Record<SessionState, string>> = {
  running: "Queue a prompt for the model's next step",
  waiting: "Queue a prompt for the model's next step",
  paused: "A new prompt ends the paused turn",
};

interface Faults {
  on: boolean;
  percent: number;
  seed: number;
}

interface Props {
  /** Without one, it starts a session. */
  sessionId?: string;
  state?: SessionState;
  onSent?(): void;
}

export function Composer({ sessionId, state, onSent }: Props): VNode {
  const { operator } = useContext(MeContext);
  const { data: samples = [] } = useResource<Sample[]>(operator ? "samples" : undefined);
  const [draft, setDraft] = useKept(`draft/${sessionId ?? ""}`, emptyDraft());
  const [{ setAside }, keep] = useKept("set aside", { setAside: [] as Pick<Draft, "text" | "kind">[] });
  const [faults, setFaults] = useKept<Faults>("faults", { on: false, percent: 30, seed: 1 });
  const action = useAction();
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  useEffect(() => {
    // On a phone, the keyboard would cover the conversation.
    if (matchMedia("(pointer: fine)").matches) box.current!.focus();
  }, []);

  const { text, kind, files } = draft;
  const isPrompt = kind === "prompt";
  const picked = samples.find((sample) => sample.text === text);
  const problem = isPrompt ? problemWith(files) : undefined;
  const edit = (change: Partial<Draft>): void => setDraft({ ...change, key: newKey() });
  const attach = (added: Iterable<File> = []): void => edit({ files: [...files, ...added] });
  // Anywhere in the window, since the browser would otherwise leave the page to show the file.
  useWindowEvent(
    "dragover",
    (event: DragEvent) => event.dataTransfer?.types.includes("Files") && event.preventDefault(),
  );
  useWindowEvent("drop", (event: DragEvent) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    attach(event.dataTransfer.files);
  });
  /** Whatever the person wrote is set aside, and never written over. */
  const replaceText = (next: Pick<Draft, "text" | "kind">, rest = setAside): void => {
    keep({ setAside: text.trim() && !picked ? [{ text, kind }, ...rest] : rest });
    edit({ text: next.text, kind: next.kind });
  };

  const submit = (): void => {
    if (problem || (!text.trim() && !(isPrompt && files.length > 0))) return;
    // A session remembers its faults, so a later turn has to switch them off.
    const injected = { rate: faults.on ? faults.percent / 100 : 0, seed: faults.seed };
    const settings = faults.on || (sessionId && operator) ? { inject_faults: injected } : {};
    action.run(async () => {
      const from = location.hash;
      edit({ text: "", files: isPrompt ? [] : files });
      try {
        const turn = await sendDraft(draft, { sessionId, settings, title: picked?.title });
        if (sessionId) return onSent?.();
        if (location.hash === from) location.hash = sessionLink(turn.sessionId);
      } catch (error) {
        setDraft((now) => {
          const both = [...new Set([...files, ...now.files])];
          if (!now.text && both.length === files.length) return draft;
          return { text: `${text}\n\n${now.text}`.trim(), files: both };
        });
        throw error;
      }
    });
  };

  return (
    <form
      class="composer column"
      aria-label="Composer"
      onSubmit={(event) => {
        event.preventDefault();
        submit();
      }}
    >
      <Problem text={problem ?? action.error} />
      <div class="box">
        {files.length > 0 && (
          <ul class="chips" aria-label="Attachments">
            {files.map((file) => (
              <li>
                {oneLine(file.name)} <span class="muted">{formatBytes(file.size)}</span>
                <button
                  type="button"
                  class="quiet small"
                  aria-label={`Remove ${file.name}`}
                  onClick={() => edit({ files: files.filter((each) => each !== file) })}
                >
                  ×
                </button>
              </li>
            ))}
            {!isPrompt && <li class="muted">These wait for the next prompt.</li>}
          </ul>
        )}
        <textarea
          ref={box}
          aria-label="Task"
          class={isPrompt ? "" : "mono"}
          placeholder={
            !isPrompt
              ? "Write a script. It runs with no model."
              : ((state && PLACEHOLDERS[state]) ?? (sessionId ? "Continue the conversation" : "Describe a task"))
          }
          rows={Math.min(10, text.split("\n").length)}
          spellcheck={isPrompt}
          value={text}
          onInput={(event) => edit({ text: event.currentTarget.value })}
          onPaste={(event) => {
            // Cells copied from a spreadsheet come with a picture of themselves. A web page's image has HTML, but no text.
            const data = event.clipboardData;
            if (!data?.files.length || (data.getData("text/html") && data.getData("text/plain"))) return;
            event.preventDefault();
            attach(data.files);
          }}
          onKeyDown={(event) => {
            const sends = event.ctrlKey || event.metaKey || (isPrompt && !event.shiftKey);
            if (event.key !== "Enter" || event.isComposing || !sends) return;
            event.preventDefault();
            event.currentTarget.form?.requestSubmit();
          }}
        />
        <div class="controls">
          <button type="button" class="quiet" hidden={!isPrompt} onClick={() => picker.current!.click()}>
            Attach
          </button>
          <input
            ref={picker}
            type="file"
            aria-label="Files to attach"
            multiple
            hidden
            onChange={({ currentTarget: input }) => {
              attach(input.files ?? []);
              input.value = "";
            }}
          />
          <select
            aria-label="Kind of task"
            value={kind}
            onChange={(event) => edit({ kind: event.currentTarget.value })}
          >
            {Object.entries(KINDS).map(([value, title]) => (
              <option value={value}>{title}</option>
            ))}
          </select>
          {operator && <Samples samples={samples} picked={picked} onPick={replaceText} />}
          {operator && <FaultFields faults={faults} onChange={setFaults} />}
          {setAside[0] && (
            <button
              type="button"
              class="link"
              title={oneLine(setAside[0].text)}
              onClick={() => replaceText(setAside[0]!, setAside.slice(1))}
            >
              Restore what you typed
            </button>
          )}
          <button class="primary" aria-disabled={action.busy} title={isPrompt ? "Enter" : "Ctrl+Enter"}>
            {action.busy ? "Sending…" : sessionId ? "Follow up" : "Run"}
          </button>
        </div>
      </div>
    </form>
  );
}

function Samples(props: { samples: Sample[]; picked: Sample | undefined; onPick(sample: Sample): void }): VNode {
  const { samples, picked, onPick } = props;
  return (
    <select
      aria-label="Sample"
      class="samples"
      value={picked?.title ?? ""}
      onChange={({ currentTarget: { value } }) => onPick(samples.find(({ title }) => title === value)!)}
    >
      <option value="" disabled>
        Samples
      </option>
      {Object.entries(SAMPLE_GROUPS).map(([group, label]) => (
        <optgroup label={label}>
          {samples.map(({ kind, title }) => kind === group && <option>{title}</option>)}
        </optgroup>
      ))}
    </select>
  );
}

function FaultFields({ faults, onChange }: { faults: Faults; onChange(change: Partial<Faults>): void }): VNode {
  const field = (name: "percent" | "seed"): object => ({
    type: "number",
    required: true,
    defaultValue: String(faults[name]),
    onInput: (event: InputEvent) => onChange({ [name]: Number((event.target as HTMLInputElement).value) }),
  });
  return (
    <>
      <label class="muted faults">
        <input type="checkbox" role="switch" checked={faults.on} onChange={() => onChange({ on: !faults.on })} />
        Faults
      </label>
      {faults.on && (
        <>
          <label class="muted">
            <input aria-label="Fault rate" min={0} max={100} {...field("percent")} />%
          </label>
          <label class="muted">
            seed <input {...field("seed")} />
          </label>
        </>
      )}
    </>
  );
}
