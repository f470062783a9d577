import { describeAnswer } from "../../core/choices.ts";
import { UsageError } from "../../core/errors.ts";
import type { PendingRequest, Perdure } from "../index.ts";
import { askLine, remark } from "./io.ts";
import { type Line, previewLines } from "./listing.ts";
import { hintsOf, joinedPlanOf, listingOf, Review, type Shown, titleOf } from "./review.ts";

/** Puts a turn's requests to the person at the terminal. */
export class Asker {
  readonly #perdure: Perdure;
  readonly #sessionId: string;
  readonly #review: Review;
  #printed: Shown | undefined;
  /** Aborts when a plan has come that is not on the screen. */
  #news = new AbortController();

  constructor(perdure: Perdure, sessionId: string) {
    this.#perdure = perdure;
    this.#sessionId = sessionId;
    this.#review = new Review(perdure, sessionId);
  }

  /** Asks about the oldest request until it is settled. False if the person's input has ended. */
  async ask(pending: PendingRequest[], signal: AbortSignal): Promise<boolean> {
    const [request] = pending;
    if (!request) return true;
    await this.#review.update(pending);
    let watching: Promise<void> | undefined;
    const goesOn = await this.#perdure.whilePending(this.#sessionId, request.id, (settled) => {
      // Without its plan, the request can still be answered.
      watching = this.#watchForPlan(settled).catch(() => {});
      return this.#askUntilSettled(request, AbortSignal.any([signal, settled]));
    });
    await watching;
    this.#printed = undefined;
    return goesOn;
  }

  async #watchForPlan(signal: AbortSignal): Promise<void> {
    for await (const { pending } of this.#perdure.watch(this.#sessionId, { signal })) {
      await this.#review.update(pending);
      const { plan } = this.#review.shown ?? {};
      if (plan && plan.id !== this.#printed?.plan?.id) this.#news.abort();
    }
  }

  async #askUntilSettled(request: PendingRequest, over: AbortSignal): Promise<boolean> {
    for (;;) {
      const { shown } = this.#review;
      if (shown?.pending[0].id !== request.id) return true;
      this.#print(shown);
      this.#news = new AbortController();
      const line = await askLine(promptOf(shown), over, this.#news.signal);
      if (line === null) continue;
      if (line === undefined) {
        remark("");
        return over.aborted;
      }
      try {
        if (await this.#review.read(line.trim(), shown)?.()) return true;
      } catch (error) {
        if (!(error instanceof UsageError)) throw error;
        remark(error.message, "yellow");
      }
    }
  }

  /** Prints only what the screen does not end with already. */
  #print(shown: Shown): void {
    const before = this.#printed;
    this.#printed = shown;
    const isSameView = before !== undefined && before.batch === shown.batch && before.reading === shown.reading;
    if (isSameView && before.plan?.id === shown.plan?.id) return;
    if (!isSameView) {
      remark(`? ${titleOf(shown)}`, "bold");
      for (const { text, style } of listingOf(shown) ?? bodyOf(shown.pending[0])) remark(`    ${text}`, style);
    }
    for (const { text, style } of joinedPlanOf(shown)) remark(`  ${text}`, style);
    for (const [word, effect] of hintsOf(shown)) remark(`  ${word}: ${effect}`, "cyan");
  }
}

function bodyOf(request: PendingRequest): Line[] {
  if (request.kind === "approval") return previewLines(request);
  const opening = request.url ? [`Open ${request.url}, then press Enter.`] : [];
  return [...opening, ...describeAnswer(request.schema)].map((text) => ({ text }));
}

function promptOf({ pending: [request], plan, batch }: Shown): string {
  if (request.kind === "question") return "> ";
  if (batch) return "  [y]es, or [n]o to go back: ";
  const { rules } = request;
  const always = rules.length > 0 ? `, [a]lways (adds ${rules.join(", ")} for this session)` : "";
  return `  ${plan ? '"plan", or for this call alone ' : ""}[y]es, [n]o${always}: `;
}
