import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { oneLine } from "../../../../core/text.ts";
import type { TurnResult } from "../../../index.ts";
import type { Sample } from "../../../http/catalogue.ts";
import { post } from "../api.ts";
import { useAction, useResource } from "../hooks.ts";
import { Problem, sessionLink } from "../parts.tsx";

const KINDS = { prompt: "Prompt", typescript: "TypeScript", python: "Python" };
const SAMPLE_GROUPS = { typescript: "Scripts", prompt: "Prompts" };

export function Composer({ sessionId, hidden }: { sessionId: string | undefined; hidden: boolean }): VNode {
  const samples = useResource<Sample[]>("samples");
  const [text, setText] = useState("");
  const [kind, setKind] = useState("prompt");
  const [faults, setFaults] = useState(false);
  const action = useAction();
  const isPrompt = kind === "prompt";
  const picked = samples.data?.find((sample) => sample.text === text);

  const submit = (form: HTMLFormElement, continued: string | undefined): void => {
    const fields = new FormData(form);
    // A session remembers its faults, so a later turn has to switch them off.
    const injected = { rate: Number(fields.get("percent")) / 100, seed: Number(fields.get("seed")) };
    const settings = faults || continued ? { inject_faults: injected } : {};
    const common = { sessionId: continued, detach: true, settings };
    action.run(async () => {
      const turn = await (isPrompt
        ? post<TurnResult>("chat", { prompt: text, ...common })
        : post<TurnResult>("sessions", {
            script: text,
            language: kind,
            name: picked?.title ?? oneLine(text, 60),
            ...common,
          }));
      location.hash = sessionLink(turn.sessionId);
    });
  };

  return (
    <form
      class="composer"
      hidden={hidden}
      onSubmit={(event) => {
        event.preventDefault();
        submit(event.currentTarget, undefined);
      }}
    >
      <textarea
        aria-label="Task"
        class={isPrompt ? "" : "mono"}
        placeholder={isPrompt ? "Describe a task, or pick a sample" : "Write a script. It runs with no model."}
        rows={Math.min(8, Math.max(isPrompt ? 1 : 2, text.split("\n").length))}
        spellcheck={isPrompt}
        required
        autofocus
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={(event) => {
          const runs = event.ctrlKey || event.metaKey || (isPrompt && !event.shiftKey);
          if (event.key !== "Enter" || event.isComposing || !runs) return;
          event.preventDefault();
          event.currentTarget.form?.requestSubmit();
        }}
      />
      <div class="controls">
        <select aria-label="Kind of task" value={kind} onChange={(event) => setKind(event.currentTarget.value)}>
          {Object.entries(KINDS).map(([value, title]) => (
            <option value={value}>{title}</option>
          ))}
        </select>
        <select
          aria-label="Sample"
          class="samples"
          value={picked?.title ?? ""}
          onChange={({ currentTarget: { value } }) => {
            const sample = samples.data?.find(({ title }) => title === value);
            setText(sample?.text ?? "");
            setKind(sample?.kind ?? kind);
          }}
        >
          <option value="">Samples</option>
          {Object.entries(SAMPLE_GROUPS).map(([group, label]) => (
            <optgroup label={label}>
              {samples.data?.map((sample) => sample.kind === group && <option>{sample.title}</option>)}
            </optgroup>
          ))}
        </select>
        <label>
          <input type="checkbox" role="switch" checked={faults} onChange={() => setFaults(!faults)} />
          Faults
        </label>
        {faults && (
          <>
            <label class="muted">
              <input
                name="percent"
                type="number"
                aria-label="Fault rate"
                min={0}
                max={100}
                defaultValue="30"
                required
              />
              %
            </label>
            <label class="muted">
              seed
              <input name="seed" type="number" defaultValue="1" required />
            </label>
          </>
        )}
        <button
          type="button"
          disabled={!sessionId}
          title="Add it to the session below"
          onClick={({ currentTarget: { form } }) => form?.reportValidity() && submit(form, sessionId)}
        >
          Follow up
        </button>
        <button class="primary" aria-disabled={action.busy} title={isPrompt ? "Enter" : "Ctrl+Enter"}>
          Run
        </button>
      </div>
      <Problem text={action.error ?? samples.error} />
    </form>
  );
}
