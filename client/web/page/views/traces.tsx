import type { VNode } from "preact";
import type { Span } from "../../../../core/spans.ts";
import { oneLine } from "../../../../core/text.ts";
import type { SavedTrace } from "../../../http/catalogue.ts";
import { useAction, useKept, useResource } from "../hooks.ts";
import { Empty, Problem } from "../parts.tsx";
import { readTraceFile, type TraceFile } from "../trace/file.ts";
import { TraceView } from "../trace/view.tsx";

export function TracesTab({ name }: { name: string | undefined }): VNode {
  const saved = useResource<SavedTrace[]>("traces");
  const bundled = useResource<Span[]>(name && `traces/${name}`);
  const [{ file, opened }, keep] = useKept<{ file?: TraceFile; opened: number }>("trace file", { opened: 0 });
  const action = useAction();
  const open = (chosen: File | undefined): void => {
    if (!chosen) return;
    location.hash = "#/traces";
    action.run(async () => keep({ file: await readTraceFile(chosen), opened: opened + 1 }));
  };
  const spans = name ? bundled.data : file?.spans;
  const shown = name ?? `file ${opened}`;

  return (
    <div
      class="traces"
      onDragOver={(event) => event.preventDefault()}
      onDrop={(event) => {
        event.preventDefault();
        open(event.dataTransfer?.files[0]);
      }}
    >
      <div class="cards">
        {saved.data?.map((trace) => (
          <a href={`#/traces/${trace.name}`} aria-current={trace.name === name}>
            <strong>{trace.title}</strong>
            {trace.description}
          </a>
        ))}
        {file && (
          <a href="#/traces" aria-current={!name}>
            <strong>{oneLine(file.name)}</strong>
            The file that you opened.
          </a>
        )}
        <label class="own">
          <strong>Open a file</strong>
          Choose or drop a trace's JSONL. It stays in your browser.
          <input
            type="file"
            aria-label="Trace file"
            onChange={({ currentTarget: input }) => {
              open(input.files?.[0]);
              // Cleared, so that choosing the same file again loads it again.
              input.value = "";
            }}
          />
        </label>
      </div>
      <Problem text={saved.error ?? (name ? bundled.error : (action.error ?? file?.problem))} />
      {spans?.length ? (
        <TraceView key={shown} name={shown} spans={spans} live={false} />
      ) : (
        !name && <Empty title="Pick a trace" />
      )}
    </div>
  );
}
