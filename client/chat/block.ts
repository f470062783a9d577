import { fit, type View } from "./style.ts";

const FRAME_MS = 16;
const REST_FACTOR = 4;

/** A part of the screen that is drawn again only when it or the view has changed. */
export class Block {
  readonly #draw: (view: View) => string[];
  #drawn: (View & { rows: string[] }) | undefined;
  #hasGrown = false;
  #restsUntil = 0;

  constructor(draw: (view: View) => string[]) {
    this.#draw = draw;
  }

  changed(): void {
    this.#drawn = undefined;
  }

  /** Marks a change that need not show at once. A slow block is redrawn less often, so that typing stays quick. */
  grew(): void {
    this.#hasGrown = true;
  }

  rows(view: View): string[] {
    const start = performance.now();
    const isDue = this.#hasGrown && start >= this.#restsUntil;
    if (!isDue && this.#drawn?.width === view.width && this.#drawn.expanded === view.expanded) return this.#drawn.rows;
    this.#drawn = { ...view, rows: this.#draw(view).map((row) => fit(row, view.width)) };
    const cost = performance.now() - start;
    this.#hasGrown = false;
    this.#restsUntil = cost > FRAME_MS ? start + cost * REST_FACTOR : 0;
    return this.#drawn.rows;
  }
}
