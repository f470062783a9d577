// The state of the one script in this isolate. Reports are built as text, so that no change which a script makes to
// prototypes can give the host a malformed one.
import { clip } from "../../../core/text.ts";
import type { Outcome } from "../../../core/tools.ts";
import { takeReadings } from "./clock.ts";
import { stringify } from "./host.ts";
import { ScriptPromise, unhandled } from "./promise.ts";
import { toJson, toText } from "./values.ts";

export const SCRIPT_FILE = "script.js";
const FRAME = /[ (]script\.js:(\d+):(\d+)/g;
const MAX_MESSAGE = 100_000;

const pending = new Map<number, (outcome: Outcome) => void>();
let calls = 0;
let asked = "";
let withdrawn = "";
let returned: string | undefined;
let hasReturned = false;
let failed: string | undefined;
/** The `fresh` block that the running code is part of. Each call remembers it for the code that its outcome wakes. */
let freshBlock: { isOpen: boolean } | undefined;

const joined = (list: string, item: string | number): string => (list ? `${list},${item}` : `${item}`);

/** Asks the host for a call, and returns its id. */
export function ask(name: string, args: unknown, onOutcome: (outcome: Outcome) => void): number {
  const text = toJson(args, "argument");
  const id = calls++;
  const block = freshBlock?.isOpen ? freshBlock : undefined;
  const mark = block ? ',"fresh":true' : "";
  if (!failed) asked = joined(asked, `{"id":${id},"name":${stringify(name)},"args":${text}${mark}}`);
  pending.set(id, (outcome) => {
    freshBlock = block;
    onOutcome(outcome);
  });
  return id;
}

/** Marks the calls that `work` makes, so that an amend makes them again. */
export function fresh(work: unknown): Promise<unknown> {
  if (typeof work !== "function") throw new TypeError("fresh takes a function. Write `await fresh(() => theCall(…))`.");
  const [outer, block] = [freshBlock, { isOpen: true }];
  const close = (): void => {
    block.isOpen = false;
    if (freshBlock === block) freshBlock = outer;
  };
  freshBlock = block;
  const result = new ScriptPromise((resolve) => resolve(work()));
  freshBlock = outer;
  return result.finally(close);
}

export function withdraw(id: number): void {
  if (pending.delete(id)) withdrawn = joined(withdrawn, id);
}

export function settleCall(id: number, outcome: Outcome): void {
  const onOutcome = pending.get(id);
  pending.delete(id);
  onOutcome?.(outcome);
}

/** Gives `error` the frames of `site`, which was made while the script's own line was still on the stack. */
export function raisedAt(site: Error, error: Error): Error {
  error.stack = `${error.name}: ${error.message}${site.stack?.replace(/^.*/, "")}`;
  return error;
}

/** `written` is how a script spells the function. `revive` turns its result into what the script gets. */
export function call<T>(
  name: string,
  args: unknown = {},
  written: string = name,
  revive = (value: unknown): unknown => value,
): Promise<T> {
  const site = new Error();
  const promise = new ScriptPromise<T>((resolve, reject) => {
    try {
      if (typeof args !== "object" || args === null || Array.isArray(args)) {
        throw new TypeError(`it takes one object of named arguments. Write \`await ${written}({ … })\`.`);
      }
      ask(name, args, (outcome) => {
        if (outcome.ok) return resolve(revive(outcome.value) as T);
        const { message, ...fields } = outcome.error;
        reject(raisedAt(site, Object.assign(new Error(message), fields)));
      });
    } catch (error) {
      reject(raisedAt(site, new TypeError(`${written}: ${(error as Error).message}`)));
    }
  });
  return ScriptPromise.label(promise, written);
}

function describe(reason: unknown): string {
  const { name, message, code, stack } = Object(reason) as Record<string, unknown>;
  const text = typeof message === "string" ? message : toText(reason);
  let frames = "";
  for (const [, line, column] of `${stack}`.matchAll(FRAME)) frames = joined(frames, `[${+line! | 0},${+column! | 0}]`);
  const hasCode = typeof code === "string" || typeof code === "number";
  const fields = `"name":${stringify(typeof name === "string" ? name : "Error")},"message":${stringify(`${clip(text, MAX_MESSAGE)}`)}`;
  return `{${fields},${hasCode ? `"code":${stringify(code)},` : ""}"frames":[${frames}]}`;
}

/** The first failure is final, even if the script catches it and goes on. */
export function fail(reason: unknown): void {
  try {
    failed ??= describe(reason);
  } catch {
    failed = '{"name":"Error","message":"The script threw a value that cannot be shown.","frames":[]}';
  }
}

export function finish(value: unknown): void {
  returned = toJson(value, "result");
  hasReturned = true;
}

export function continueWith(input: unknown = null): Promise<never> {
  hasReturned = true;
  return call("continue_with", { input });
}

/** What happened since the last report, as the JSON of a `Report`. */
export function collect(): string {
  // Until then, the script may yet come to await it.
  if (unhandled.size > 0 && (hasReturned || pending.size === 0)) fail(unhandled.values().next().value);
  const end = failed ? `,"failed":${failed}` : returned ? `,"returned":${returned}` : "";
  const report = `{"asked":[${asked}],"withdrawn":[${withdrawn}],"clock":[${takeReadings()}]${end}}`;
  asked = withdrawn = "";
  returned = freshBlock = undefined;
  return report;
}
