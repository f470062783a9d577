import type { Hash, Json } from "./json.ts";

/** What a script's first line asks of the ledger. `force` is `@amend force`. */
export type Directive = "amend" | "force" | "repeat";

/**
 * The ledger is a chain of these records. They only point at journals, which say what each script did. A stored format.
 */
export type LedgerPage = (ScriptPage | Resolution) & {
  /** Whether any entry is open after this page, so that most scripts need to read no other. */
  open: boolean;
};

export interface ScriptPage {
  /** The script's id. */
  script: string;
  journal: Hash;
  turn: number;
  completed: boolean;
  /** It had no effect. */
  idle?: true;
  /** It is the user's own, and so a whole turn. */
  own?: true;
  directive?: Directive;
  /** The id of the first script of a job: its own, or for an amend that of the job which it amends. */
  job: string;
  /** By call key: what each local read would have given when the script ended, if the script may have changed that. */
  sources?: Record<string, string>;
  /** The files that the job has added to, as an append does, and that were there when the script ended. */
  addedTo?: string[];
  /** A rewind took back its turn, so only its remote calls still count. */
  rewound?: true;
  /** For a lap after the first. */
  lap?: Lap;
  /** It ended with `continue_with`. To amend it would do the later laps again. */
  continued?: true;
}

export interface Lap {
  /** From 1. */
  number: number;
  /** The first earlier lap with an effect that does harm twice. A run from the start would repeat that before any other. */
  firstActed?: { script: string; journal: Hash };
}

/** A person's word on an uncertain call. Without a `value`, it did not take effect. */
export interface Resolution {
  /** The call's id. */
  resolved: string;
  call: UncertainCall;
  value?: Json;
  by: string;
  /** The command that said so. */
  request: string;
}

export interface UncertainCall {
  id: string;
  tool: string;
  summary: string;
  /** Why nothing can tell whether it took effect, such as `OutcomeUnknown` or `status 504`. */
  cause: string;
}

/** What a script left behind. Each line of `done` and `failed` is about one tool, and names the items. */
export interface Account {
  done: string[];
  failed: string[];
  /** The oldest 20. */
  uncertain: UncertainCall[];
  uncertainCount: number;
  /** The script ran in CPython, so only a forced amend goes on with it. */
  needsForce?: true;
}

/** Takes a call that a person has resolved out of the account. */
export function dropUncertain(account: Account, callId: string): void {
  account.uncertain = account.uncertain.filter(({ id }) => id !== callId);
  account.uncertainCount = Math.max(0, account.uncertainCount - 1);
}

export interface ScriptSummary {
  /** For an amend: how many effects got their recorded result. */
  reused?: number;
  /**
   * For a script that left effects unfinished: it failed after some, or some failed or are uncertain.
   * For a model's turn, only its uncertain calls.
   */
  account?: Account;
}

export interface ListedCall {
  tool: string;
  arguments: Json;
  summary: string;
}

/** What an amend would do with each effect. */
export interface AmendPreview {
  /** False if the walk stopped before the script's end. */
  complete: boolean;
  /** Why the amend would do nothing unless it is forced. */
  refusal: string | null;
  reused: ListedCall[];
  /** Reused too: the script is told again that these may or may not have taken effect. */
  uncertain: ListedCall[];
  runAgain: ListedCall[];
  new: ListedCall[];
  noLongerMade: ListedCall[];
}
