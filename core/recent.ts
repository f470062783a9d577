/** A cache that forgets what was used longest ago. */
export class Recent<Value> {
  readonly #entries = new Map<string, Value>();
  readonly #capacity: number;
  readonly #onEvict: ((value: Value) => void) | undefined;

  constructor(capacity: number, onEvict?: (value: Value) => void) {
    this.#capacity = capacity;
    this.#onEvict = onEvict;
  }

  get(key: string): Value | undefined {
    const value = this.#entries.get(key);
    if (value !== undefined) this.set(key, value);
    return value;
  }

  set(key: string, value: Value): void {
    this.#entries.delete(key);
    this.#entries.set(key, value);
    const [oldest] = this.#entries;
    if (this.#entries.size <= this.#capacity || !oldest) return;
    this.#entries.delete(oldest[0]);
    this.#onEvict?.(oldest[1]);
  }

  getOrMake(key: string, make: () => Value): Value {
    const value = this.#entries.get(key) ?? make();
    this.set(key, value);
    return value;
  }

  delete(key: string): void {
    this.#entries.delete(key);
  }
}
