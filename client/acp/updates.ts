// A session's events, in the editor's terms.

import { resolve } from "node:path";
import type { SessionUpdate, ToolCall as EditorCall, ToolCallContent, ToolKind } from "@agentclientprotocol/sdk";
import { linesOfDiff } from "../../core/changes.ts";
import {
  describeResolution,
  markedSummary,
  type SessionEvent,
  type ToolCall,
  type ToolResult,
} from "../../core/events.ts";
import { isJsonObject, type Json } from "../../core/json.ts";
import { oneLine, plural } from "../../core/text.ts";

/** Past this many of a script's calls, those that only read or are reused are counted instead of listed. */
const LISTED_CALLS = 100;

const KINDS: [RegExp, ToolKind][] = [
  [/^(read_file|list_directory|stat|load|stored|view_image|load_skill)$/, "read"],
  [/^(glob|grep|search_tools|local_search)$/, "search"],
  [/^(write_file|edit_file|mkdir|chmod)$/, "edit"],
  [/^remove$/, "delete"],
  [/^move$/, "move"],
  [/^(execute_(code|c?python)|cpython|script|shell|sql|process\..*)$/, "execute"],
  [/^(web_fetch|github_api)$/, "fetch"],
  [/^subagent$/, "think"],
];

export function kindOf(tool: string): ToolKind {
  return KINDS.find(([names]) => names.test(tool))?.[1] ?? "other";
}

/** Editors render Markdown. The fence is longer than any run of backticks inside, so the text stays text. */
export function fenced(text: string, language = ""): string {
  const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length + 1), 3));
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`;
}

export function shown(text: string, language?: string): ToolCallContent {
  return { type: "content", content: { type: "text", text: fenced(text, language) } };
}

export function message(text: string): SessionUpdate {
  return { sessionUpdate: "agent_message_chunk", content: { type: "text", text } };
}

export function aside(text: string): SessionUpdate {
  return message(`\n\n${text.replace(/^/gm, "> ")}\n\n`);
}

function piece(channel: "text" | "reasoning", text: string): SessionUpdate {
  return channel === "text" ? message(text) : { sessionUpdate: "agent_thought_chunk", content: { type: "text", text } };
}

interface OpenCall {
  parent: string | undefined;
  content: ToolCallContent[];
  calls: number;
  unlisted: number;
  unlistedReused: number;
}

export class Updates {
  readonly #workspace: string;
  readonly #open = new Map<string, OpenCall>();
  /** The channels of the current reply that have gone out in pieces. */
  readonly #streamed = new Set<string>();
  /** The current reply began in the past, so it goes out whole. */
  #begunEarlier = false;

  constructor(workspace: string) {
    this.#workspace = workspace;
  }

  /** For an event that is `past`, prompts are echoed and replies are given whole. */
  of(event: SessionEvent, past: boolean): SessionUpdate[] {
    switch (event.type) {
      case "user_message": {
        const text = [...event.media.map((name) => `[${name}]`), event.text].join(" ");
        return past ? [{ sessionUpdate: "user_message_chunk", content: { type: "text", text } }] : [];
      }
      case "delta":
        this.#begunEarlier ||= past && this.#streamed.size === 0;
        if (this.#begunEarlier || event.channel === "code") return [];
        this.#streamed.add(event.channel);
        return [piece(event.channel, event.text)];
      case "reasoning":
        return this.#streamed.has("reasoning") ? [] : [piece("reasoning", event.text)];
      case "assistant_message":
        return this.#endReply() ? [] : [message(event.text)];
      case "retract":
        return this.#endReply() ? [aside("That reply broke off, and is void.")] : [];
      case "tool_call":
        if (!event.parent) this.#endReply();
        return this.#call(event);
      case "tool_result":
        return this.#result(event);
      case "output": {
        const update = { sessionUpdate: "tool_call_update", toolCallId: event.id } as const;
        return past || !this.#open.has(event.id) ? [] : [{ ...update, content: [shown(event.text)] }];
      }
      case "retry":
        return past ? [] : [piece("reasoning", `\n\nTrying again: ${oneLine(event.cause, 300)}\n\n`)];
      case "resolution":
        return [aside(describeResolution(event))];
      case "notice":
        return [aside(event.text)];
      case "session":
        if (event.state === "running" || event.state === "paused") return [];
        this.#endReply();
        return this.#abandon(() => true);
      default:
        return [];
    }
  }

  /** Shows a call that waits for approval. The log has it only once it is approved or denied. */
  awaiting(call: EditorCall): SessionUpdate[] {
    if (this.#open.has(call.toolCallId)) return [];
    this.#open.set(call.toolCallId, { parent: undefined, content: [], calls: 0, unlisted: 0, unlistedReused: 0 });
    return [{ sessionUpdate: "tool_call", ...call, status: "pending" }];
  }

  /** Ends a call whose result this log will not hold. */
  end(toolCallId: string, ok: boolean): SessionUpdate {
    this.#open.delete(toolCallId);
    return { sessionUpdate: "tool_call_update", toolCallId, status: ok ? "completed" : "failed" };
  }

  /** The files that a call touches, for the editor to follow. */
  #locations(tool: string, args: Json): EditorCall["locations"] {
    const isFile = ["read_file", "write_file", "edit_file"].includes(tool);
    return isFile && isJsonObject(args) && typeof args.path === "string"
      ? [{ path: resolve(this.#workspace, args.path) }]
      : undefined;
  }

  /** Whether the reply's text had gone out in pieces. */
  #endReply(): boolean {
    const wasStreamed = this.#streamed.has("text");
    this.#streamed.clear();
    this.#begunEarlier = false;
    return wasStreamed;
  }

  #call(event: ToolCall): SessionUpdate[] {
    const { id, parent, name, arguments: args, script, reused } = event;
    const summary = markedSummary(event);
    const kind = kindOf(name);
    const caller = this.#open.get(parent ?? "");
    const isKnown = this.#open.has(id);
    if (caller && ++caller.calls > LISTED_CALLS && !isKnown && (kind === "read" || kind === "search" || reused)) {
      caller[reused ? "unlistedReused" : "unlisted"]++;
      return [];
    }
    const content = script ? [shown(script.source, script.language === "cpython" ? "python" : script.language)] : [];
    this.#open.set(id, { parent, content, calls: 0, unlisted: 0, unlistedReused: 0 });
    // The protocol's calls are flat, so the title shows the nesting and `_meta` states it.
    const nesting = parent ? { title: `↳ ${summary}`, _meta: { parentToolCallId: parent } } : { title: summary };
    const details = { rawInput: args, locations: this.#locations(name, args), content };
    const call = { toolCallId: id, name, kind, status: "in_progress", ...nesting, ...details } as const;
    return [{ sessionUpdate: isKnown ? "tool_call_update" : "tool_call", ...call }];
  }

  #result({ id, ok, preview, diff }: ToolResult): SessionUpdate[] {
    const call = this.#open.get(id);
    if (!call) return [];
    this.#open.delete(id);
    const count = (calls: number, noun: string): ToolCallContent[] =>
      calls > 0 ? [shown(`… and ${plural(calls, noun)}`)] : [];
    const content = [
      ...call.content,
      ...count(call.unlisted, "more read"),
      ...count(call.unlistedReused, "more reused call"),
      ...(diff ? [shown(linesOfDiff(diff).join("\n"), "diff")] : preview ? [shown(preview)] : []),
    ];
    return [
      ...(call.calls > 0 ? this.#abandon(({ parent }) => parent === id) : []),
      { sessionUpdate: "tool_call_update", toolCallId: id, status: ok ? "completed" : "failed", content },
    ];
  }

  /** A call that will never have a result must not spin for ever. */
  #abandon(isOver: (call: OpenCall) => boolean): SessionUpdate[] {
    return [...this.#open].filter(([, call]) => isOver(call)).map(([id]) => this.end(id, false));
  }
}
