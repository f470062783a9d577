import { LRUCache } from "lru-cache";
import { messageOf } from "../../core/errors.ts";
import { refsOf, Repository } from "../../core/host/history/repository.ts";
import type { SessionOrigin } from "../../core/session.ts";
import { captureWorkspace, retain } from "./capture.ts";
import { compare, type Interval } from "./compare.ts";

const TIME_LIMIT_MS = 20_000;
/** A workspace that was too slow is left alone for this long, so that not every turn waits for it. */
const REST_MS = 3_600_000;
const TOO_SLOW = `a snapshot of the workspace took more than ${TIME_LIMIT_MS / 1000} seconds. List large folders in .gitignore`;

const slowAt = new LRUCache<string, number>({ max: 256 });

type Owner = Pick<SessionOrigin, "workspace" | "traceId">;
type Taken = { tree: string } | { off: string };

/** By trace id: the snapshot that is being taken, and the one that waits for it. */
const running = new Map<string, Promise<Taken>>();
const waiting = new Map<string, Promise<Taken>>();

/** Never fails: a turn runs whether or not it can be taken back. */
export function takeSnapshot(home: string, owner: Owner, deadline?: AbortSignal): Promise<Taken> {
  const { traceId } = owner;
  const earlier = running.get(traceId);
  if (!earlier) {
    const taken = capture(home, owner, deadline).finally(() => running.delete(traceId));
    running.set(traceId, taken);
    return taken;
  }
  // Subagents ask at the same time. A snapshot that has begun may miss a write, so they share the next one.
  const next =
    waiting.get(traceId) ??
    earlier.then((): Promise<Taken> => {
      waiting.delete(traceId);
      return takeSnapshot(home, owner);
    });
  waiting.set(traceId, next);
  return next;
}

/** False if it cannot tell. */
export function isUnchanged(home: string, { workspace }: Owner, interval: Interval): Promise<boolean> {
  return compare(new Repository(home, workspace), interval).then(
    ({ changed }) => changed.length === 0,
    () => false,
  );
}

async function capture(
  home: string,
  { workspace, traceId }: Owner,
  deadline: AbortSignal = AbortSignal.timeout(TIME_LIMIT_MS),
): Promise<Taken> {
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
