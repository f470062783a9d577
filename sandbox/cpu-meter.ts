// Neither engine can say how much CPU time a script has used while it still runs: both go by the wall clock then, which
// on a busy machine runs on while the script stands still. So the process's own CPU time is measured, and divided among
// the scripts and the main thread by how long each had work to do.
import { performance } from "node:perf_hooks";

const CHECK_INTERVAL_MS = 50;

const running = new Set<CpuMeter>();
let timer: NodeJS.Timeout | undefined;
let last = readProcess();
/** For how long, since the last check, the exchanges that have ended ran. */
let endedMs = 0;

function readProcess(): { cpuMs: number; mainThreadMs: number } {
  const { user, system } = process.cpuUsage();
  return { cpuMs: (user + system) / 1000, mainThreadMs: performance.eventLoopUtilization().active };
}

/** Counts the CPU time of one exchange. One timer serves all meters, which keeps an exchange cheap. */
export class CpuMeter {
  usedMs = 0;
  #since = performance.now();
  readonly #limitMs: number;
  readonly #onLimit: () => void;

  constructor(limitMs: number, onLimit: () => void) {
    this.#limitMs = limitMs;
    this.#onLimit = onLimit;
    running.add(this);
    if (timer) return;
    [last, endedMs] = [readProcess(), 0];
    timer = setInterval(CpuMeter.check, CHECK_INTERVAL_MS);
  }

  /** Brings every meter up to date. */
  static check(): void {
    const [now, before] = [performance.now(), last];
    last = readProcess();
    let busyMs = endedMs + last.mainThreadMs - before.mainThreadMs;
    for (const meter of running) busyMs += now - meter.#since;
    // A script has one thread, so it cannot use more than the time that has passed.
    const share = Math.min(1, (last.cpuMs - before.cpuMs) / Math.max(busyMs, 1));
    endedMs = 0;
    for (const meter of running) {
      meter.usedMs += share * (now - meter.#since);
      meter.#since = now;
      if (meter.usedMs > meter.#limitMs) meter.#onLimit();
    }
    if (running.size > 0) return;
    clearInterval(timer);
    timer = undefined;
  }

  stop(): void {
    if (running.delete(this)) endedMs += performance.now() - this.#since;
  }
}
