import type { ErrorInfo } from "../../../core/errors.ts";
import type { SessionEvent } from "../../../core/events.ts";
import { access, setToken } from "./access.ts";

/** Recorded with the operator's decisions. The server records a user's under their own name. */
export const BY = "web page";

/** The server answered, and asking again would not change its answer. */
export class Refusal extends Error {}

/** No answer came. The page says so in one place, and takes it back when the next one does. */
export class Unreachable extends Error {}

let reachable = true;

export function isReachable(): boolean {
  return reachable;
}

function setReachable(now: boolean): void {
  if (now === reachable) return;
  reachable = now;
  dispatchEvent(new Event("reachability"));
}

/** A sentence that sends a program's author to a route or a command. */
const POINTER = /\s*\bSee (?:(?:GET )?\/|"perdure )[^\n]*$/;

function forAPerson(status: number, error: ErrorInfo | undefined): string {
  if (error?.name === "SessionNotFound") return "There is no such session here. It may have been deleted.";
  return error?.message.replace(POINTER, "") ?? `The server could not do that (status ${status}). Try again.`;
}

async function request(path: string, init: RequestInit): Promise<Response> {
  const { token } = access();
  const response = await fetch(path, { ...init, headers: { ...init.headers, Authorization: `Bearer ${token}` } }).catch(
    (): never => {
      init.signal?.throwIfAborted();
      setReachable(false);
      throw new Unreachable("That did not reach the server. Try again when it is back.");
    },
  );
  setReachable(true);
  if (response.ok) return response;
  if (response.status === 401 && token === access().token) setToken("");
  const { error } = (await response.json().catch(() => ({}))) as { error?: ErrorInfo };
  const message = forAPerson(response.status, error);
  throw response.status < 500 && response.status !== 429 ? new Refusal(message) : new Error(message);
}

export async function get<Reply>(path: string, signal?: AbortSignal): Promise<Reply> {
  return (await request(path, { signal })).json() as Promise<Reply>;
}

/** With a `key`, sending the same again starts no second turn. */
export async function post<Reply>(path: string, body: object = {}, key?: string): Promise<Reply> {
  const headers: HeadersInit = key === undefined ? {} : { "Idempotency-Key": key };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).json() as Promise<Reply>;
}

/** `crypto.randomUUID` is missing from a page that came over plain HTTP from another machine. */
export function newKey(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

export function save(name: string, content: Blob): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content);
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** A plain link could not send the token. */
export async function downloadFile(sessionId: string, path: string): Promise<void> {
  const parts = path.split("/");
  const address = `files/${parts.map(encodeURIComponent).join("/")}?sessionId=${encodeURIComponent(sessionId)}`;
  // With no type, the browser never shows it as a page of this server's.
  save(parts.at(-1)!, new Blob([await (await request(address, {})).blob()], { type: "application/octet-stream" }));
}

export function sessionPath(sessionId: string, rest = ""): string {
  return `sessions/${encodeURIComponent(sessionId)}${rest}`;
}

/** The log after `seq`, a batch for each read, until the connection ends. `EventSource` cannot send a token. */
export async function* streamEvents(
  sessionId: string,
  seq: number,
  signal: AbortSignal,
): AsyncGenerator<SessionEvent[]> {
  const headers = { Accept: "text/event-stream", "Last-Event-ID": String(seq) };
  const response = await request(sessionPath(sessionId, "/events"), { headers, signal });
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const messages = (unfinished + read.value).split("\n\n");
    unfinished = messages.pop() ?? "";
    yield messages.flatMap((message): SessionEvent[] => {
      const fields = message.split("\n");
      const data = fields.find((field) => field.startsWith("data:"));
      // Only entries of the log have an id.
      return data && fields.some((field) => field.startsWith("id:")) ? [JSON.parse(data.slice(5)) as SessionEvent] : [];
    });
  }
}
