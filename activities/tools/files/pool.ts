import { untilAborted } from "../../engine/until-aborted.ts";

/** Runs work with the same key in order of arrival. Aborted work holds up nothing. */
export class KeyedQueue {
  private readonly last = new Map<string, Promise<unknown>>();

  take<T>(key: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const before = this.last.get(key) ?? Promise.resolve();
    const start = (): Promise<T> => (signal.aborted ? Promise.reject(signal.reason) : work());
    const result = untilAborted(before.then(start), signal);
    const over = Promise.allSettled([before, result]).then(() => {
      if (this.last.get(key) === over) this.last.delete(key);
    });
    this.last.set(key, over);
    return result;
  }
}

export interface Member {
  readonly alive: boolean;
  stop(): void;
}

const IDLE_MS = 30_000;

/** Threads or processes for work that may have to be killed. They start on demand and stop when idle. */
export class Pool<M extends Member> {
  private readonly idle: { member: M; timer: NodeJS.Timeout }[] = [];
  private readonly busy = new Set<M>();
  private readonly waiting: (() => void)[] = [];
  private readonly start: () => M;
  private free: number;

  constructor(size: number, start: () => M) {
    this.free = size;
    this.start = start;
  }

  /** A member whose work is aborted or fails is stopped. */
  use<T>(signal: AbortSignal, work: (member: M) => Promise<T>): Promise<T> {
    const slot = new Promise<void>((resolve) => (this.free-- > 0 ? resolve() : this.waiting.push(resolve)));
    const result = slot
      .then(() => this.lend(signal, work))
      .finally(() => {
        this.free++;
        this.waiting.shift()?.();
      });
    return untilAborted(result, signal);
  }

  close(): void {
    for (const member of [...this.busy, ...this.idle.map((entry) => entry.member)]) member.stop();
  }

  private async lend<T>(signal: AbortSignal, work: (member: M) => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const member = this.take();
    this.busy.add(member);
    try {
      const result = await untilAborted(work(member), signal);
      this.idle.push({ member, timer: setTimeout(() => member.stop(), IDLE_MS).unref() });
      return result;
    } catch (error) {
      member.stop();
      throw error;
    } finally {
      this.busy.delete(member);
    }
  }

  private take(): M {
    for (let entry = this.idle.pop(); entry; entry = this.idle.pop()) {
      clearTimeout(entry.timer);
      if (entry.member.alive) return entry.member;
    }
    return this.start();
  }
}
