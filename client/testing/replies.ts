import type { Json } from "../../core/json.ts";
import type { Tokens } from "../../core/usage.ts";

/** What the scripted model does for one request. Spread a builder's reply to add a field: `{ ...says("Hi"), stop }`. */
export interface ScriptedReply {
  thinking?: string;
  text?: string;
  /** A string as `input` is sent as it is, so it can be malformed JSON. */
  calls?: { name: string; input: Json }[];
  /** Only Anthropic's API has the last three. The others treat them as an ordinary end. */
  stop?: "truncated" | "refusal" | "continue" | "context_full" | "discard";
  /** The API's own word for why the reply ended, in place of the one that `stop` gives. With null it gives none. */
  endsWith?: string | null;
  /** Replaces the counts that the sizes of the request and the reply would give. */
  tokens?: Partial<Tokens>;
  /** A `message` that is not a string is sent as the whole body. */
  error?: { status: number; message: Json; headers: Record<string, string> };
  /** Drops the connection after the content, before the event that ends the stream. */
  breaks?: boolean;
  /** Awaited halfway through the stream. */
  midway?: () => Promise<void>;
}

export interface HeldReply extends ScriptedReply {
  /** Resolves once half of the reply has been sent. */
  reached: Promise<void>;
  release(): void;
}

export function says(text: string): ScriptedReply {
  return { text };
}

export function calls(name: string, input: Json = {}): ScriptedReply {
  return { calls: [{ name, input }] };
}

/** A script: raw source where the request offers a freeform tool, and JSON elsewhere. */
export function runs(code: string): ScriptedReply {
  return calls("execute_code", { code });
}

/** `reply`, after reasoning that is signed where the API signs it. */
export function thinks(thinking: string, reply: ScriptedReply = {}): ScriptedReply {
  return { ...reply, thinking };
}

/** One reply with the text and the calls of several. */
export function together(...replies: ScriptedReply[]): ScriptedReply {
  return {
    ...Object.assign({}, ...replies),
    text: replies.map((reply) => reply.text ?? "").join(""),
    calls: replies.flatMap((reply) => reply.calls ?? []),
  };
}

export function fails(
  status: number,
  message: Json = "Scripted failure",
  headers: Record<string, string> = {},
): ScriptedReply {
  return { error: { status, message, headers } };
}

export function breaks(reply: ScriptedReply): ScriptedReply {
  return { ...reply, breaks: true };
}

/** Streams half of `reply`, and the rest after `release()`. */
export function holds(reply: ScriptedReply): HeldReply {
  let reach!: () => void;
  let release!: () => void;
  const reached = new Promise<void>((resolve) => (reach = resolve));
  const released = new Promise<void>((resolve) => (release = resolve));
  const midway = (): Promise<void> => {
    reach();
    return released;
  };
  return { ...reply, reached, release, midway };
}
