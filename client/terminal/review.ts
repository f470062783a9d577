// What a person is shown of the requests that wait, and what their typed replies do to that.

import { UsageError } from "../../core/errors.ts";
import { countByTool } from "../../core/plan.ts";
import { formatCount, oneLine, plural } from "../../core/text.ts";
import { describeCounts, type PendingRequest, type Perdure, type Plan } from "../index.ts";
import { type Approval, gistOf, scriptIdOf } from "../status.ts";
import {
  type Line,
  listBriefly,
  listWhole,
  oddestFirst,
  planLines,
  previewLines,
  type Section,
  wholeLines,
} from "./listing.ts";
import { pagesOf } from "./pages.ts";
import { isNo, isYes, readCallNumbers, readReply } from "./replies.ts";

const BRIEF_LINES = 14;

/** What is on the screen at one moment. A reply is read against this, so it covers nothing that came later. */
export interface Shown {
  /** The oldest first. That one is asked about. */
  pending: [PendingRequest, ...PendingRequest[]];
  plan?: Plan;
  /** The person has passed over this script's plan, so it stays out of the way until they ask for it. */
  isCallByCall?: boolean;
  /** What `all` would cover. It waits for a yes. */
  batch?: Approval[];
  reading?: { pages: Line[][]; index: number };
}

/** A word to type, and what it does. */
type Hint = [word: string, effect: string];

/** Resolves to true if it settled a request, and false if it only changed what is shown. */
type Action = () => Promise<boolean>;

export class Review {
  readonly #perdure: Perdure;
  readonly #sessionId: string;
  #pending: PendingRequest[] = [];
  #plan: Plan | undefined;
  #loading: string | undefined;
  #passedOver: string | undefined;
  /** A batch or a page. It stays as it is while the person reads it. */
  #held: Shown | undefined;

  constructor(perdure: Perdure, sessionId: string) {
    this.#perdure = perdure;
    this.#sessionId = sessionId;
  }

  get shown(): Shown | undefined {
    const [request, ...others] = this.#pending;
    if (!request) return undefined;
    if (this.#held?.pending[0].id === request.id) return this.#held;
    const isCallByCall = this.isCallByCall(request);
    const hasPlan = request.kind === "approval" && !isCallByCall && request.plan?.id === this.#plan?.id;
    return { pending: [request, ...others], plan: hasPlan ? this.#plan : undefined, isCallByCall };
  }

  /** The requests show at once. It resolves when the first one's plan, if that is ready, shows too. */
  async update(pending: PendingRequest[] = this.#pending): Promise<void> {
    this.#pending = pending;
    const [request] = pending;
    if (request?.kind !== "approval" || !request.plan || this.isCallByCall(request)) return;
    if (request.plan.id === this.#plan?.id || request.plan.id === this.#loading) return;
    this.#loading = request.plan.id;
    try {
      this.#plan = await this.#perdure.plan(this.#sessionId, { request: request.id });
    } catch (error) {
      // The request was settled meanwhile.
      if (!(error instanceof UsageError)) throw error;
    } finally {
      this.#loading = undefined;
    }
  }

  isCallByCall(request: PendingRequest): boolean {
    return this.#passedOver === scriptIdOf(request);
  }

  goCallByCall(request: PendingRequest): void {
    this.#passedOver = scriptIdOf(request);
  }

  /** What a line does, if it was typed while `seen` was shown. Undefined if it is no reply. */
  read(line: string, seen: Shown): Action | undefined {
    const [request] = seen.pending;
    const action = request.kind === "approval" ? this.#readAboutMany(line, seen) : undefined;
    if (action || seen.batch) return action;
    const reply = readReply(line, request);
    if (!reply) return undefined;
    return this.#settling(async (): Promise<void> => {
      await reply(this.#perdure, this.#sessionId);
      if (seen.plan) this.goCallByCall(request);
    });
  }

  #readAboutMany(line: string, seen: Shown): Action | undefined {
    const { pending, batch, reading } = seen;
    const page = /^v(?:iew)?(?:\s+(\d+))?$/i.exec(line);
    if (page) return () => this.#view(seen, page[1] ? Number(page[1]) - 1 : (reading?.index ?? -1) + 1);
    if (reading && line === "") return () => this.#view(seen, reading.index + 1);
    if (reading && /^(back|q)$/i.test(line)) return () => this.#view(seen, Infinity);
    if (batch && isYes(line))
      return this.#settling(() => this.#perdure.approve(this.#sessionId, { request: this.#stillPending(batch) }));
    if (batch) return isNo(line) ? async () => this.#hold(undefined) : undefined;
    if (/^all$/i.test(line))
      return async () => this.#hold({ pending, batch: pending.filter((each) => each.kind === "approval") });
    if (/^none$/i.test(line))
      return this.#settling(() => this.#perdure.deny(this.#sessionId, { request: this.#stillPending(pending) }));
    const plan = /^plan(?:\s+except\b(.*))?$/is.exec(line);
    return plan ? () => this.#answerPlan(seen, plan[1]) : undefined;
  }

  async #answerPlan({ plan }: Shown, except: string | undefined): Promise<boolean> {
    if (plan) {
      const strike = except === undefined ? [] : readCallNumbers(except);
      return this.#settling(() => this.#perdure.approve(this.#sessionId, { plan: plan.id, strike }))();
    }
    // With no plan on show, the word only asks to see it.
    this.#passedOver = this.#held = undefined;
    await this.update();
    if (this.shown?.plan) return false;
    throw new UsageError("There is no plan yet. If the script does more than this call, one shows when it is ready.");
  }

  async #view(seen: Shown, index: number): Promise<boolean> {
    const pages = seen.reading?.pages ?? pagesOf(await this.#whole(seen));
    if (pages[index]) return this.#hold({ ...seen, reading: { pages, index } });
    return this.#hold(seen.batch && { ...seen, reading: undefined });
  }

  async #whole({ pending: [request], plan, batch }: Shown): Promise<Line[]> {
    const whole = async (each: Approval): Promise<Approval> =>
      each.shortened ? ((await this.#perdure.request(this.#sessionId, each.id)) as Approval) : each;
    if (batch) return listWhole(batchSections(await Promise.all(batch.map(whole))));
    const own = wholeLines(await whole(request as Approval));
    return plan ? [...own, { text: "" }, ...planLines(plan)] : own;
  }

  #hold(shown: Shown | undefined): false {
    this.#held = shown;
    return false;
  }

  #settling(settle: () => Promise<unknown>): Action {
    return async (): Promise<boolean> => {
      await settle();
      this.#held = undefined;
      return true;
    };
  }

  /** If all of them have been settled, the library says so. */
  #stillPending(requests: PendingRequest[]): string[] {
    const open = new Set(this.#pending.map(({ id }) => id));
    const ids = requests.map(({ id }) => id);
    return ids.some((id) => open.has(id)) ? ids.filter((id) => open.has(id)) : ids;
  }
}

function batchSections(batch: Approval[]): Section[] {
  const entries = oddestFirst(batch).map((request) => ({
    ...request,
    label: "-",
    summary: oneLine(gistOf(request), 100),
  }));
  return [{ entries }];
}

export function titleOf({ pending: [request], batch }: Shown): string {
  if (batch) return `Allow all of these? ${describeCounts(countByTool(batch))}`;
  return request.kind === "approval" ? `Allow ${request.tool}?` : request.message;
}

/** What takes the place of the request's own preview: a page, or the calls that `all` covers. */
export function listingOf({ batch, reading }: Shown): Line[] | undefined {
  if (!reading) return batch && listBriefly(batchSections(batch), BRIEF_LINES);
  const { pages, index } = reading;
  return [...pages[index]!, { text: `Page ${index + 1} of ${formatCount(pages.length)}`, style: "dim" }];
}

/** The plan, as it joins the request. */
export function joinedPlanOf({ pending: [request], plan, reading }: Shown): Line[] {
  return plan && !reading ? planLines(plan, { room: BRIEF_LINES, above: request as Approval }) : [];
}

/** The replies that there are besides yes, no and always. */
export function hintsOf({ pending, plan, isCallByCall, batch, reading }: Shown): Hint[] {
  const [request] = pending;
  if (request.kind === "question") return [];
  const isShortened = request.shortened !== undefined || wholeLines(request).length > previewLines(request).length;
  const hints: (Hint | false | undefined)[] = [
    plan && ["plan", 'approves the plan, and "plan except 2,4-6" denies those calls and approves the rest'],
    !plan && isCallByCall && ["plan", "shows the plan again"],
    !plan &&
      !batch &&
      pending.length > 1 && ["all", `lists the ${plural(pending.length, "request")} that wait, for one answer`],
    !batch && pending.length > 1 && ["none", `denies the ${formatCount(pending.length)} that wait`],
    reading && ["Enter", 'turns the page, "view 3" goes to page 3, and "back" stops reading'],
    !reading && (plan || batch) && ["view", "shows every call whole, page by page"],
    !reading && !plan && !batch && isShortened && ["view", "this is shortened; shows the whole call, page by page"],
    !batch && request.rules.length > 0 && ["always project", "as always, for every session in this workspace"],
    !batch && !!request.serverRule && ["always server", `adds ${oneLine(request.serverRule)} for this session`],
  ];
  return hints.filter((hint) => Array.isArray(hint));
}
