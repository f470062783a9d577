import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { formatBytes } from "../../../../core/format.ts";
import { formatCount, oneLine, printable } from "../../../../core/text.ts";
import type { Changes, FileListing } from "../../../index.ts";
import { sessionPath } from "../api.ts";
import { useResource } from "../hooks.ts";
import { Badge, Download, Fold, formatAge, LongList, Problem, Search } from "../parts.tsx";
import { Diff, DiffSize } from "../text/diff.tsx";

const FILES_AT_ONCE = 50;
const ROW_HEIGHT = 33;

export function Files({ sessionId }: { sessionId: string }): VNode {
  return (
    <div class="sheet scrolls">
      <div class="column document">
        <ChangedFiles sessionId={sessionId} />
        <Workspace sessionId={sessionId} />
      </div>
    </div>
  );
}

function ChangedFiles({ sessionId }: { sessionId: string }): VNode {
  const { data, error } = useResource<Changes>(sessionPath(sessionId, "/diff"));
  const drawFile = (file: Changes["files"][number]): VNode => (
    <div class="changed-file">
      <Fold
        summary={
          <>
            <code class="label">{oneLine(file.path, 300)}</code>
            {file.change !== "changed" && <Badge text={file.change} />}
            <DiffSize {...file} />
          </>
        }
      >
        {/* The file is named above, so the diff starts at its first hunk. */}
        {() => <Diff text={file.diff.replace(/^--- .*\n\+\+\+ .*\n/, "")} />}
      </Fold>
      {file.change !== "deleted" && (
        <span class="download">
          <Download sessionId={sessionId} path={file.path}>
            Download
          </Download>
        </span>
      )}
    </div>
  );
  return (
    <section aria-label="Changed files">
      <h2>Changed by this session</h2>
      <Problem text={error} />
      {!error && !data?.files.length && !data?.notes.length && <p class="muted">{data ? "Nothing." : "Loading…"}</p>}
      <div class="rows">
        <LongList items={data?.files ?? []} batch={FILES_AT_ONCE} height={ROW_HEIGHT}>
          {drawFile}
        </LongList>
      </div>
      {data?.notes.map((note) => (
        <p class="remark">{printable(note)}</p>
      ))}
    </section>
  );
}

function Workspace({ sessionId }: { sessionId: string }): VNode {
  const [search, setSearch] = useState("");
  const path = `files?${new URLSearchParams({ sessionId })}`;
  const all = useResource<FileListing>(path);
  // Where the listing is cut short, a search that names a folder lists that one.
  const folder = all.data?.truncated ? /^(.+)\//.exec(search)?.[1] : undefined;
  const inFolder = useResource<FileListing>(folder && `${path}&${new URLSearchParams({ folder })}`);
  const listing = inFolder.data ?? all.data;
  const files = listing?.files.filter((file) => file.path.toLowerCase().includes(search.trim().toLowerCase())) ?? [];
  const drawFile = (file: FileListing["files"][number]): VNode => (
    <div key={file.path} class="listed-file">
      <code>
        <Download sessionId={sessionId} path={file.path}>
          {printable(file.path)}
        </Download>
      </code>
      <span class="tally">{formatBytes(file.bytes)}</span>
      <span class="tally">{formatAge(file.modifiedAt)}</span>
    </div>
  );
  return (
    <section aria-label="Workspace">
      <div class="controls apart">
        <h2>In the workspace</h2>
        <Search label="Search files" value={search} onInput={setSearch} />
      </div>
      <Problem text={all.error} />
      {listing?.truncated && (
        <p class="remark">
          Only {formatCount(listing.files.length)} files are listed. To see others, search for their folder, as in
          “reports/”.
        </p>
      )}
      {!all.error && files.length === 0 && (
        <p class="muted">{!listing ? "Loading…" : search ? "No file matches." : "There are no files."}</p>
      )}
      <div class="rows">
        <LongList items={files} batch={FILES_AT_ONCE} height={ROW_HEIGHT}>
          {drawFile}
        </LongList>
      </div>
    </section>
  );
}
