import { isJsonObject } from "../../json.ts";
import type { Disk } from "../store/disks.ts";
import type { Store } from "../store/index.ts";

/** The tools of format 1 that work on files. */
const FILE_TOOLS = new Set(
  "read_file write_file edit_file list_directory stat glob grep mkdir move remove sql".split(" "),
);

/** Format 1 kept no record of a session's use of local files, so it is read from the log. Undefined if it used none. */
export async function filesUsedInLog(store: Store, rootId: string): Promise<Disk | undefined> {
  const used: Disk = {};
  for (const id of [rootId, ...(await store.sessions.subagentsOf(rootId)).map((subagent) => subagent.id)]) {
    /** A call that failed, or was denied, may have left nothing by which its home could be known. */
    const made = new Map<string, Disk>();
    for await (const event of store.events.read(id)) {
      if (event.type === "tool_result" && !event.ok) made.delete(event.id);
      if (event.type !== "tool_call") continue;
      const hasPath = isJsonObject(event.arguments) && event.arguments.db_path;
      if (event.name === "shell") made.set(event.id, { home: true, workspace: "" });
      else if (event.name === "sql" && !hasPath) made.set(event.id, { home: true });
      else if (FILE_TOOLS.has(event.name)) made.set(event.id, { workspace: "" });
    }
    for (const use of made.values()) Object.assign(used, use);
  }
  return Object.keys(used).length > 0 ? used : undefined;
}
