// Two ways in which one process keeps work on the same thing from overlapping.

/** Work with the same key runs in order of arrival, whether or not the work before it failed. */
export class InTurns {
  readonly #last = new Map<string, Promise<unknown>>();

  run<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    const turn: Promise<Result> = (this.#last.get(key) ?? Promise.resolve()).then(work, work).finally(() => {
      if (this.#last.get(key) === turn) this.#last.delete(key);
    });
    this.#last.set(key, turn);
    return turn;
  }
}

/** While work with a key runs, others who ask with that key get its result. */
export class SharedWork<Result> {
  readonly #running = new Map<string, Promise<Result>>();

  run(key: string, work: () => Promise<Result>): Promise<Result> {
    const result = this.#running.get(key) ?? work().finally(() => this.#running.delete(key));
    this.#running.set(key, result);
    return result;
  }
}
