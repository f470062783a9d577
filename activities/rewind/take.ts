import { LRUCache } from "lru-cache";
import { messageOf } from "../../core/errors.ts";
import { refsOf, Repository } from "../../core/host/history/repository.ts";
import type { SessionOrigin, Snapshot } from "../../core/session.ts";
import { captureWorkspace, retain } from "./capture.ts";

const TIME_LIMIT_MS = 20_000;
/** A workspace that was too slow is left alone for this long, so that not every turn waits for it. */
const REST_MS = 3_600_000;
const TOO_SLOW = `a snapshot of the workspace took more than ${TIME_LIMIT_MS / 1000} seconds. List large folders in .gitignore`;

const slowAt = new LRUCache<string, number>({ max: 256 });

/** Never fails: a turn runs whether or not it can be taken back. */
export async function takeSnapshot(
  home: string,
  { workspace, traceId }: Pick<SessionOrigin, "workspace" | "traceId">,
  deadline: AbortSignal = AbortSignal.timeout(TIME_LIMIT_MS),
): Promise<Snapshot> {
  if (Date.now() - (slowAt.get(workspace) ?? 0) < REST_MS) return { off: TOO_SLOW };
  const repository = new Repository(home, workspace, deadline);
  try {
    const tree = await captureWorkspace(repository, home);
    await retain(repository, refsOf(traceId), [tree]);
    return { tree };
  } catch (error) {
    if (!deadline.aborted) return { off: messageOf(error) };
    slowAt.set(workspace, Date.now());
    return { off: TOO_SLOW };
  }
}
