const NativePromise = Promise;
const nativeThen = Promise.prototype.then;
let watching = false;

/** The rejections that nothing has handled so far, oldest first. */
export const unhandled: Map<object, unknown> = new Map();

/**
 * Every promise of a script. V8 reports an unhandled rejection at once, and only if its garbage collector has not got
 * there first. This class keeps them all, so that a script may await a call late and the verdict replays exactly.
 */
export class ScriptPromise<T> extends NativePromise<T> {
  #handled = false;
  #call = "theCall";

  static override get [Symbol.species](): PromiseConstructor {
    return watching ? NativePromise : (this as PromiseConstructor);
  }

  constructor(executor: (resolve: (value: T | PromiseLike<T>) => void, reject: (reason?: unknown) => void) => void) {
    super(executor);
    watching = true;
    nativeThen.call(this, undefined, (reason) => void (this.#handled || unhandled.set(this, reason)));
    watching = false;
  }

  // oxlint-disable-next-line unicorn/no-thenable
  override then<A = T, B = never>(
    fulfilled?: ((value: T) => A | PromiseLike<A>) | null,
    rejected?: ((reason: unknown) => B | PromiseLike<B>) | null,
  ): Promise<A | B> {
    this.#handled = true;
    unhandled.delete(this);
    return super.then(fulfilled, rejected);
  }

  static label<T>(promise: ScriptPromise<T>, call: string): ScriptPromise<T> {
    promise.#call = call;
    return promise;
  }

  static missingAwait(promise: ScriptPromise<unknown>): string {
    return `An await is missing: write \`await ${promise.#call}(…)\`, or \`await Promise.all(list)\` for several.`;
  }

  /** A promise in text or JSON is always a mistake. */
  toJSON(): never {
    throw new TypeError(`A promise was used as a value. ${ScriptPromise.missingAwait(this)}`);
  }

  [Symbol.toPrimitive](): never {
    return this.toJSON();
  }
}

type Settled = { ok: true; value: unknown } | { ok: false; error: unknown };

function settleOne(promise: unknown): Promise<Settled> {
  return ScriptPromise.resolve(promise).then(
    (value) => ({ ok: true, value }),
    (error: unknown) => ({ ok: false, error }),
  );
}

export function settle(promises: unknown): Promise<Settled | Settled[]> {
  return Array.isArray(promises) ? ScriptPromise.all(promises.map(settleOne)) : settleOne(promises);
}
