import type { ErrorInfo } from "../../../core/errors.ts";
import type { SessionEvent } from "../../../core/events.ts";

/** The server answered, and asking again would not change its answer. */
export class Refusal extends Error {}

/** `refused` is set when the server turned the last token down. */
export function access(): { token: string | null; refused: boolean } {
  const token = sessionStorage.getItem("token");
  return { token: token || null, refused: token === "" };
}

/** Kept for this tab only, since another program may serve this port tomorrow. What fits no header counts as refused. */
export function setToken(token: string): void {
  sessionStorage.setItem("token", /^[!-~]+$/.test(token) ? token : "");
  dispatchEvent(new Event("access"));
}

/** A fragment never reaches a server or its logs. It is taken out of the address, so that a copied link holds none. */
export function takeTokenFromAddress(): void {
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (token === null) return;
  history.replaceState(null, "", location.pathname);
  setToken(token);
}

async function request(path: string, init: RequestInit): Promise<Response> {
  const { token } = access();
  const response = await fetch(path, { ...init, headers: { ...init.headers, Authorization: `Bearer ${token}` } }).catch(
    (): never => {
      throw new Error('Cannot reach the server. Check that "perdure serve" is running.');
    },
  );
  if (response.ok) return response;
  if (response.status === 401 && token === access().token) setToken("");
  const { error } = (await response.json().catch(() => ({}))) as { error?: ErrorInfo };
  const message = error?.message ?? `The server answered ${response.status}.`;
  throw response.status < 500 ? new Refusal(message) : new Error(message);
}

export async function get<Reply>(path: string, signal?: AbortSignal): Promise<Reply> {
  return (await request(path, { signal })).json() as Promise<Reply>;
}

export async function post<Reply>(path: string, body: object = {}): Promise<Reply> {
  return (await request(path, { method: "POST", body: JSON.stringify(body) })).json() as Promise<Reply>;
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
