import type { ErrorInfo } from "../errors.ts";
import { type Span, type SpanAttributes, spanIdOf, type SpanStatus } from "./span.ts";

export type Attributes = Partial<SpanAttributes>;
type Opening = Pick<Span, "kind" | "name" | "label" | "start" | "parentId"> & { attributes?: Attributes };
type Change = Partial<Pick<Span, "name" | "label" | "start">> & { attributes?: Attributes };

export function errorAttributes(error: ErrorInfo | null | undefined): Attributes {
  return error ? { "error.type": error.name, "perdure.error.message": error.message } : {};
}

/** The spans that have not ended, by key. A change makes a new object, so those handed out stay as they were. */
export class OpenSpans {
  readonly #sessionId: string;
  readonly #open = new Map<string, Span>();
  readonly #changed = new Map<string, Span>();
  traceId = "";

  constructor(sessionId: string) {
    this.#sessionId = sessionId;
  }

  get(key: string): Span | undefined {
    return this.#open.get(key);
  }

  /** The newest first, so that a child comes before its parent. */
  entries(): [string, Span][] {
    return [...this.#open].reverse();
  }

  /** Returns the span's id, which comes from `identity`. */
  begin(key: string, { parentId, attributes, ...opening }: Opening, identity: string = key): string {
    const ids = { traceId: this.traceId, spanId: spanIdOf(identity), parentId };
    const all = { "gen_ai.conversation.id": this.#sessionId, ...attributes };
    this.#put(key, { ...ids, ...opening, status: "open", attributes: all });
    return ids.spanId;
  }

  change(key: string, change: Change): void {
    const span = this.#open.get(key);
    if (span) this.#put(key, { ...span, ...change, attributes: { ...span.attributes, ...change.attributes } });
  }

  /** Does nothing to a span that has ended, so none ends twice. */
  end(key: string, at: number, status: Exclude<SpanStatus, "open">, attributes?: Attributes): void {
    const span = this.#open.get(key);
    if (!span) return;
    this.#open.delete(key);
    this.#changed.set(span.spanId, {
      ...span,
      end: Math.max(at, span.start),
      status,
      attributes: { ...span.attributes, ...attributes },
    });
  }

  takeChanged(): Span[] {
    const changed = [...this.#changed.values()];
    this.#changed.clear();
    return changed;
  }

  #put(key: string, span: Span): void {
    this.#open.set(key, span);
    this.#changed.set(span.spanId, span);
  }
}
