import { userInfo } from "node:os";
import { UsageError } from "../../core/errors.ts";
import { DeadlinePassed, withDeadline } from "../../core/host/extensions/deadline.ts";
import type { Json } from "../../core/json.ts";
import { type PendingRequest, rootOf, type Session } from "../../core/session.ts";
import { oneLine, wellFormed } from "../../core/text.ts";
import { failure, type Outcome } from "../../core/tools.ts";
import type { Backend } from "./backend.ts";
import { fitAnswer } from "./fit-answer.ts";
import { findSession } from "./lookup.ts";
import { approvePlan } from "./plans.ts";

export interface DecisionOptions {
  /** The id of a pending request. Default: the oldest. */
  request?: string;
  /** Recorded with the decision. Default: the operating system's user. */
  by?: string;
}

interface ChoiceOptions extends Omit<DecisionOptions, "request"> {
  /** The id of a pending request, or a list of them. Default: the oldest. */
  request?: string | string[];
  /** Every one that is pending now. */
  all?: boolean;
}

export interface ApproveOptions extends ChoiceOptions {
  /** The id of a plan that waits. It grants the plan's firm calls. */
  plan?: string;
  /** With `plan`: indexes into its `calls`, from 0. Those calls are denied. */
  strike?: number[];
  /** Also allow such calls for the rest of the session, by the request's `rules`. */
  always?: boolean;
  /** As `always`, but for every session in this workspace, from now on. */
  project?: boolean;
  /** As `always`, but by the request's `serverRule`, which covers all tools of its MCP server. */
  server?: boolean;
}

export interface DenyOptions extends ChoiceOptions {
  /** Passed on to the script. */
  reason?: string;
}

const GRANTED: Outcome = { ok: true, value: null };
/** A script writes its question's schema. A pattern there can take exponential time, in which a server serves nobody. */
const ANSWER_CHECK_MS = 500;

export async function approve(backend: Backend, session: Session, options: ApproveOptions): Promise<PendingRequest[]> {
  const { plan, strike, always, project, server, by = currentUser() } = options;
  if (plan !== undefined) {
    if (options.request !== undefined || options.all || always || project || server)
      throw new UsageError("A plan is approved by itself. Leave out the request, all and always.");
    return approvePlan(backend, session, { plan, strike: strike ?? [], by, isOpen: (request) => !hasExpired(request) });
  }
  if (strike) throw new UsageError("Calls can be struck out only of a plan. Give the plan's id too.");
  const approvals = await pendingOf(backend, session, "approval");
  let chosen = choose(session, approvals, options, "approval");
  if (always || project || server) {
    const open = chosen.filter((request) => !hasExpired(request));
    if (server && !open.every((request) => request.serverRule))
      throw new UsageError(
        "Only the call of an MCP server's or an API's tool can be answered for its whole server, and not if an ask rule names it.",
      );
    const added = open.flatMap((request) => (server ? [request.serverRule!] : request.rules));
    await backend.store.permissions.add(
      project ? { workspace: session.workspace } : { rootId: rootOf(session) },
      added,
    );
    const { rules, projectRules } = await findSession(backend.store, session.id);
    const held = new Set([...rules, ...projectRules]);
    const asked = new Set(chosen);
    const isCovered = ({ rules: needed, serverRule = "" }: (typeof approvals)[number]): boolean =>
      held.has(serverRule) || (needed.length > 0 && needed.every((rule) => held.has(rule)));
    chosen = approvals.filter((request) => asked.has(request) || isCovered(request));
  }
  return decide(backend, session, chosen, GRANTED, options.by);
}

/** What `--yes` does to a turn that is already waiting. */
export async function approvePending(backend: Backend, session: Session, by?: string): Promise<void> {
  const approvals = await pendingOf(backend, session, "approval");
  await record(backend, session, approvals, GRANTED, by);
}

export async function deny(backend: Backend, session: Session, options: DenyOptions): Promise<PendingRequest[]> {
  const chosen = choose(session, await backend.store.requests.pending(session), options, "request");
  const refusal = failure("Denied", wellFormed(`The user said no${options.reason ? `: ${options.reason}` : "."}`));
  return decide(backend, session, chosen, refusal, options.by);
}

export async function answer(
  backend: Backend,
  session: Session,
  value: Json,
  options: DecisionOptions,
): Promise<PendingRequest[]> {
  const questions = await pendingOf(backend, session, "question");
  const chosen = choose(session, questions, options, "question");
  const fitting = withDeadline("Checking the answer", ANSWER_CHECK_MS, () => fitAnswer(value, chosen[0]?.schema));
  const fitted = await fitting.catch((error: unknown) => {
    if (!(error instanceof DeadlinePassed)) throw error;
    throw new UsageError(`${error.message}: the question's schema is slow on it. Give another answer, or deny it.`);
  });
  return decide(backend, session, chosen, { ok: true, value: fitted }, options.by);
}

async function pendingOf<Kind extends PendingRequest["kind"]>(
  { store }: Backend,
  session: Session,
  kind: Kind,
): Promise<Extract<PendingRequest, { kind: Kind }>[]> {
  const pending = await store.requests.pending(session);
  return pending.filter((request): request is Extract<PendingRequest, { kind: Kind }> => request.kind === kind);
}

function choose<Request extends PendingRequest>(
  session: Session,
  pending: Request[],
  { request, all }: ChoiceOptions,
  kind: string,
): Request[] {
  const missing = (named: string): UsageError =>
    new UsageError(`The session ${session.id} has no pending ${kind}${named}. See "perdure show ${session.id}".`);
  if (request === undefined) {
    if (pending.length === 0) throw missing("");
    return pending.slice(0, all ? undefined : 1);
  }
  const wanted = new Set([request].flat());
  const chosen = pending.filter(({ id }) => wanted.has(id));
  if (chosen.length > 0 && chosen.length === wanted.size) return chosen;
  for (const { id } of chosen) wanted.delete(id);
  throw missing(` "${oneLine([...wanted].join(", "))}"`);
}

/** A pending request with its arguments and its preview whole. */
export async function wholeRequest(backend: Backend, session: Session, requestId: string): Promise<PendingRequest> {
  const { store } = backend;
  const [request] = choose(session, await store.requests.pending(session), { request: requestId }, "request") as [
    PendingRequest,
  ];
  if (request.kind !== "approval" || !request.shortened) return request;
  const { shortened, ...rest } = request;
  return { ...rest, ...(await store.records.get<Pick<typeof request, "arguments" | "preview">>(shortened)) };
}

async function decide(
  backend: Backend,
  session: Session,
  requests: PendingRequest[],
  outcome: Outcome,
  by: string | undefined,
): Promise<PendingRequest[]> {
  const settled = await record(backend, session, requests, outcome, by);
  if (settled.length > 0) return settled;
  if (requests.every(hasExpired)) throw new UsageError("That request has expired, and counts as denied.");
  throw new UsageError(`Someone else settled that request first. See "perdure show ${session.id}".`);
}

/** Returns the requests that this outcome settled. */
async function record(
  backend: Backend,
  session: Session,
  requests: PendingRequest[],
  outcome: Outcome,
  by = currentUser(),
): Promise<PendingRequest[]> {
  const { store } = backend;
  const at = Date.now();
  const open = requests.filter((request) => !hasExpired(request));
  const won = await Promise.all(
    open.map((request) => store.requests.answer(rootOf(session), request, { outcome, by, at })),
  );
  for (const id of new Set(requests.map((request) => request.sessionId)))
    await backend.signal(await findSession(store, id), "wake");
  return open.filter((_, index) => won[index]);
}

/** An expired approval counts as denied, even before a worker has recorded that. */
function hasExpired(request: PendingRequest): boolean {
  return request.kind === "approval" && (request.expiresAt ?? Infinity) <= Date.now();
}

export function currentUser(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user need not have a name.
    return `uid ${process.getuid?.()}`;
  }
}
