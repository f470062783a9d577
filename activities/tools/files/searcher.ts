import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { builtFile } from "../../../core/host/paths.ts";
import type { Json } from "../../../core/json.ts";
import type { Outcome } from "../../../core/tools.ts";
import { ToolError } from "../../engine/tool.ts";
import { unwrap } from "./once.ts";
import { type Member, Pool } from "./pool.ts";
import type { Search } from "./search-thread.ts";

const CHECK_MS = 100;
/** Counted in checks rather than by the clock, so that a suspended process does not look stalled. */
const STALLED_CHECKS = 20;

class Searcher implements Member {
  alive = true;
  private readonly progress = new Int32Array(new SharedArrayBuffer(4));
  private readonly thread = new Worker(builtFile("activities/tools/files/search-thread.js"), {
    workerData: this.progress,
    execArgv: [],
  });

  constructor() {
    this.thread.on("error", () => this.stop()).unref();
  }

  stop(): void {
    this.alive = false;
    void this.thread.terminate();
  }

  /** Undefined if one name or line kept the thread busy for too long. */
  async search(search: Search): Promise<Outcome | undefined> {
    let watch: NodeJS.Timeout | undefined;
    const stalled = new Promise<[undefined]>((resolve) => {
      let seen = 0;
      let checks = 0;
      watch = setInterval(() => {
        const now = Atomics.load(this.progress, 0);
        // Zero means that the thread is still starting.
        checks = now === seen && now !== 0 ? checks + 1 : 0;
        seen = now;
        if (checks === STALLED_CHECKS) this.stop();
        if (!this.alive) resolve([undefined]);
      }, CHECK_MS);
    });
    this.thread.postMessage(search);
    const [outcome] = await Promise.race([once(this.thread, "message"), stalled]).finally(() => clearInterval(watch));
    return outcome as Outcome | undefined;
  }
}

const searchers = new Pool(4, () => new Searcher());

export async function runSearch(search: Search, signal: AbortSignal): Promise<Json> {
  const run = (job: Search): Promise<Outcome | undefined> => searchers.use(signal, (searcher) => searcher.search(job));
  const outcome = await run(search);
  if (outcome) return unwrap(outcome);
  const second = search.grep && (await run({ ...search, grep: { ...search.grep, linear: true } }));
  if (second && (second.ok || second.error.name === "ToolError")) return unwrap(second);
  throw new ToolError(
    "A pattern took too long on one name or line. Simplify it: avoid repeats of repeats, such as (a+)+, and many * in a name.",
    "PATTERN_TOO_SLOW",
  );
}
