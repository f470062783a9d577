import { UsageError } from "../../core/errors.ts";
import type { Json, JsonObject } from "../../core/json.ts";
import type { AmendPreview, LedgerPage, UncertainCall } from "../../core/ledger.ts";
import type { ScriptSource, Session } from "../../core/session.ts";
import type { JournalStart } from "../../sandbox/journal.ts";
import type { Backend } from "./backend.ts";
import { currentUser } from "./decisions.ts";
import { callHost } from "./host.ts";
import { checkIdentity } from "./identity.ts";
import { type ScriptDetails, scriptSource, submit, type TurnOptions } from "./submit.ts";
import type { Turn } from "./turn.ts";

/** `language` and `input` default to those of the script that is amended. */
export interface AmendOptions extends TurnOptions, ScriptDetails {
  /** Goes ahead even if a recorded effect is no longer asked for, or a finished command would miss a change. */
  force?: boolean;
  /** Only says what the amend would do. */
  dryRun?: boolean;
}

export interface ResolveOptions {
  /** The id of an uncertain call. Default: the oldest. */
  call?: string;
  /** It took effect. An amend gives the script `value` as its result. */
  done?: boolean;
  value?: Json;
  /** It did not take effect, so an amend makes it again. */
  retry?: boolean;
  /** Recorded with the resolution. Default: the operating system's user. */
  by?: string;
}

async function lastLanguage(
  { store: { records } }: Backend,
  { checkpoint }: Session,
): Promise<ScriptSource["language"] | undefined> {
  let journal = checkpoint.lastJournal;
  for await (const page of records.readChain<LedgerPage>(checkpoint.ledger))
    if ("journal" in page && !(page.idle && page.completed)) journal = page.journal;
  const start = (await records.readChain<JournalStart>(journal).next()).value as JournalStart | undefined;
  return start && "program" in start ? start.program.language : undefined;
}

export async function amend(
  backend: Backend,
  session: Session,
  source: string,
  options: AmendOptions,
): Promise<Turn | AmendPreview> {
  const language = options.language ?? (await lastLanguage(backend, session));
  const script = {
    ...scriptSource(source, { ...options, language }),
    directive: options.force ? "force" : "amend",
  } as const;
  const sessionId = session.id;
  checkIdentity(session, options);
  if (options.dryRun) return callHost<AmendPreview>(backend, { sessionId }, "previewAmend", script);
  const { kind, output: kept } = session.checkpoint.turn;
  const output =
    options.output ?? (kind === "script" && kept ? await backend.store.records.get<JsonObject>(kept) : undefined);
  return submit(backend, { kind: "script", script }, { ...options, sessionId, output });
}

export function resolveCall(backend: Backend, { id }: Session, options: ResolveOptions): Promise<UncertainCall> {
  const { call, value, done = value !== undefined, retry = false, by = currentUser() } = options;
  if (done === retry || (retry && value !== undefined))
    throw new UsageError(
      "Say either that the call is done, with its result if the script needs that, or that it is to be retried.",
    );
  return callHost(backend, { sessionId: id }, "resolve", {
    done,
    by,
    ...(call !== undefined && { call }),
    ...(value !== undefined && { value }),
  });
}
