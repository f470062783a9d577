import type { UrlParts } from "../assist.ts";
import { borrow } from "./host.ts";
import { script } from "./options.ts";

type Pair = [name: string, value: string];

function pairsFrom(init: object): Pair[] {
  const entries = Symbol.iterator in init ? [...(init as Iterable<unknown[]>)] : Object.entries(init);
  return entries.map(([name, value]) => [String(name), String(value)]);
}

/** What headers and query strings have in common. */
abstract class Pairs {
  protected abstract read(): Pair[];
  protected abstract write(pairs: Pair[]): void;

  protected key(name: unknown): string {
    return String(name);
  }

  #fits([key, text]: Pair, name: unknown, value: unknown): boolean {
    return key === this.key(name) && (value === undefined || script.isFormat1 || text === String(value));
  }

  getAll(name: unknown): string[] {
    return this.read().flatMap(([key, value]) => (key === this.key(name) ? [value] : []));
  }

  get(name: unknown): string | null {
    return this.getAll(name)[0] ?? null;
  }

  has(name: unknown, value?: unknown): boolean {
    return this.read().some((pair) => this.#fits(pair, name, value));
  }

  append(name: unknown, value: unknown): void {
    this.write([...this.read(), [this.key(name), String(value)]]);
  }

  delete(name: unknown, value?: unknown): void {
    this.write(this.read().filter((pair) => !this.#fits(pair, name, value)));
  }

  set(name: unknown, value: unknown): void {
    const pairs = this.read();
    const first = pairs.findIndex(([key]) => key === this.key(name));
    const others = pairs.filter(([key]) => key !== this.key(name));
    this.write(others.toSpliced(first < 0 ? others.length : first, 0, [this.key(name), String(value)]));
  }

  forEach(visit: (value: string, name: string) => void): void {
    for (const [name, value] of this) visit(value, name);
  }

  keys(): Iterable<string> {
    return this.read()
      .map(([name]) => name)
      .values();
  }

  values(): Iterable<string> {
    return this.read()
      .map(([, value]) => value)
      .values();
  }

  entries(): IterableIterator<Pair> {
    return pairsFrom(this.read()).values();
  }

  [Symbol.iterator](): IterableIterator<Pair> {
    return this.entries();
  }
}

export class Headers extends Pairs {
  #pairs: Pair[] = [];

  constructor(init: object = {}) {
    super();
    this.write(pairsFrom(init));
  }

  protected override key(name: unknown): string {
    return String(name).toLowerCase();
  }

  protected read(): Pair[] {
    return this.#pairs;
  }

  protected write(pairs: Pair[]): void {
    const merged = new Map<string, string>();
    for (const [name, value] of pairs) {
      const key = this.key(name);
      merged.set(key, merged.has(key) ? `${merged.get(key)}, ${value}` : value);
    }
    this.#pairs = [...merged];
  }
}

/** The URL that each `searchParams` is a view of. */
const owners = new WeakMap<URLSearchParams, URL>();

export class URLSearchParams extends Pairs {
  #pairs: Pair[];

  constructor(init: string | object = []) {
    super();
    this.#pairs = typeof init === "string" ? borrow("parseQuery", init) : pairsFrom(init);
  }

  protected read(): Pair[] {
    const url = owners.get(this);
    return url ? borrow("parseQuery", url.search) : this.#pairs;
  }

  protected write(pairs: Pair[]): void {
    const url = owners.get(this);
    if (url) url.search = borrow("formatQuery", pairs);
    else this.#pairs = pairs;
  }

  get size(): number {
    return this.read().length;
  }

  sort(): void {
    this.write(this.read().toSorted(([a], [b]) => Number(a > b) - Number(a < b)));
  }

  override toString(): string {
    return borrow("formatQuery", this.read());
  }
}

export class URL {
  declare href: string;
  declare search: string;
  readonly searchParams: URLSearchParams = new URLSearchParams();

  constructor(url: unknown, base?: unknown) {
    let parts = borrow("parseUrl", String(url), base === undefined ? null : String(base));
    for (const part of Object.keys(parts) as (keyof UrlParts)[]) {
      Object.defineProperty(this, part, {
        get: () => parts[part],
        set(value: unknown): void {
          parts = borrow("changeUrl", parts.href, part, String(value));
        },
      });
    }
    owners.set(this.searchParams, this);
  }

  static canParse(url: unknown, base?: unknown): boolean {
    try {
      return Boolean(new URL(url, base));
    } catch {
      return false;
    }
  }

  toString(): string {
    return this.href;
  }

  toJSON(): string {
    return this.href;
  }

  get [Symbol.toStringTag](): string {
    return "URL";
  }
}
