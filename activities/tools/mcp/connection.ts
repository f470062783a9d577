import { setTimeout as delay } from "node:timers/promises";
import {
  type CallToolResult,
  type Client,
  type ElicitRequestParams,
  type ElicitResult,
  isInputRequiredResult,
  isSpecType,
  type ReadResourceResult,
  type RequestOptions,
  SseError,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
  UrlElicitationRequiredError,
} from "@modelcontextprotocol/client";
import type { ResolvedServer } from "../../../core/host/mcp/resolve.ts";
import type { JsonObject } from "../../../core/json.ts";
import { type CallContext, ToolError, TransientError } from "../../engine/tool.ts";
import { untilAborted } from "../../engine/until-aborted.ts";
import { elicit } from "./elicitation.ts";
import { lostSession, requestFault } from "./faults.ts";
import { handshake } from "./handshake.ts";
import { type ListedResource, type ListedTool, type Listing, listResources, listTools } from "./listing.ts";
import { NO_TIMEOUT, TimeLimit } from "./waiting.ts";

const MAX_ROUNDS = 100;

interface Running {
  call: CallContext;
  limit: TimeLimit;
  asking: boolean;
}

/** Sends one round of a request. `answers` holds what the server asked for in the round before. */
type Send<Result> = (answers: object, options: RequestOptions) => Promise<Result>;

/** One live connection to a server, and the calls that run on it. */
export class Connection {
  /** False once it is closed, or the server has forgotten it. */
  usable = true;

  readonly #server: ResolvedServer;
  readonly #client: Client;
  readonly #transport: Transport;
  readonly #running = new Set<Running>();
  /** Kept only while the server can be relied on to announce a change. */
  #listing: Promise<Listing> | undefined;
  #unattributedQuestions = 0;

  static async open(server: ResolvedServer, home: string, signal: AbortSignal): Promise<Connection> {
    const { client, transport } = await handshake(server, home, signal);
    return new Connection(server, client, transport);
  }

  private constructor(server: ResolvedServer, client: Client, transport: Transport) {
    this.#server = server;
    this.#client = client;
    this.#transport = transport;
    client.onclose = () => void (this.usable = false);
    // On the older HTTP transport every answer comes down one stream, so nothing survives its end.
    client.onerror = (error) => void (error instanceof SseError && client.close());
    client.setNotificationHandler("notifications/tools/list_changed", () => void (this.#listing = undefined));
    client.setRequestHandler("elicitation/create", ({ params }, { mcpReq }) => this.#askAnyCall(params, mcpReq.signal));
  }

  async list(signal: AbortSignal): Promise<Listing> {
    const client = this.#client;
    const listing = this.#listing ?? listTools(client, { signal, timeout: NO_TIMEOUT });
    const announces = client.getServerCapabilities()?.tools?.listChanged && client.getProtocolEra() === "legacy";
    if (announces && !this.#server.url) this.#listing = listing;
    try {
      return await listing;
    } catch (error) {
      this.#listing = undefined;
      throw this.#fault(error, signal);
    }
  }

  callTool({ name, inputSchema }: ListedTool, args: JsonObject, call: CallContext): Promise<CallToolResult> {
    // Given the output schema, the SDK would throw away a result that strays from it, after the tool has acted.
    const toolDefinition = { name, inputSchema } as Tool;
    return this.#request(call, (answers, options) =>
      this.#client.callTool({ name, arguments: args, ...answers }, { ...options, toolDefinition }),
    );
  }

  listResources(call: CallContext): Promise<ListedResource[]> {
    return this.#request(call, (_answers, options) => listResources(this.#client, options));
  }

  readResource(uri: string, call: CallContext): Promise<ReadResourceResult> {
    return this.#request(call, (answers, options) =>
      this.#client.readResource({ uri, ...answers }, { ...options, cacheMode: "bypass" }),
    );
  }

  async close(): Promise<void> {
    this.usable = false;
    if (this.#transport instanceof StreamableHTTPClientTransport) {
      await untilAborted(this.#transport.terminateSession(), AbortSignal.timeout(1000)).catch(() => {});
    }
    await this.#transport.close();
  }

  #fault(error: unknown, signal: AbortSignal): unknown {
    if (signal.aborted) return signal.reason;
    if (error instanceof ToolError) return error;
    if (lostSession(error, this.#transport)) this.usable = false;
    return requestFault(error, this.#server, this.#transport);
  }

  async #request<Result>(call: CallContext, send: Send<Result>): Promise<Result> {
    const seconds = this.#server.timeout_seconds;
    const late = `The MCP server gave no answer in ${seconds} s. Raise its "timeout_seconds" if it needs longer.`;
    const limit = new TimeLimit(seconds, call.signal, () => new TransientError(late, { beforeEffect: false }));
    const running: Running = { call, limit, asking: false };
    const onprogress = (): void => this.#resetLimit(running);
    const options = { signal: limit.signal, timeout: NO_TIMEOUT, allowInputRequired: true, onprogress };
    this.#running.add(running);
    this.#resetLimit(running);
    let answers: object | undefined;
    try {
      for (let round = 0; round < MAX_ROUNDS; round++) {
        const result = await send(answers ?? {}, options).catch((error: unknown) => {
          if (error instanceof UrlElicitationRequiredError) return error;
          throw error;
        });
        if (result instanceof UrlElicitationRequiredError) answers = await this.#visit(result, running);
        else if (isInputRequiredResult(result)) answers = await this.#answer(result, running);
        else return result;
      }
      throw new ToolError(`The MCP server still wanted more input after ${MAX_ROUNDS} rounds.`);
    } catch (error) {
      const fault = this.#fault(error, limit.signal);
      // A later round that was never sent says nothing of what the earlier ones did.
      throw answers && fault instanceof TransientError
        ? new TransientError(fault.message, { beforeEffect: false })
        : fault;
    } finally {
      this.#running.delete(running);
      limit.end();
    }
  }

  /** A call's time does not run while it may be waiting for a person. */
  #resetLimit({ limit, asking }: Running): void {
    if (asking || this.#unattributedQuestions > 0) limit.hold();
    else limit.restart();
  }

  async #ask(request: ElicitRequestParams, running: Running): Promise<ElicitResult> {
    running.asking = true;
    this.#resetLimit(running);
    try {
      return await untilAborted(elicit(this.#server.name, request, running.call), running.limit.signal);
    } finally {
      running.asking = false;
      this.#resetLimit(running);
    }
  }

  /** Revision 2025-11-25: the server refuses a call until the person has been to some pages. */
  async #visit({ elicitations, message }: UrlElicitationRequiredError, running: Running): Promise<object> {
    for (const request of elicitations) {
      const { action } = await this.#ask(request, running);
      if (action !== "accept") throw new ToolError(`The user declined to visit the page that it needs: ${message}`);
    }
    return {};
  }

  /** Revision 2026-07-28: the result holds the questions, and the request is sent again with the answers. */
  async #answer(
    { inputRequests = {}, requestState }: { inputRequests?: Record<string, unknown>; requestState?: string },
    running: Running,
  ): Promise<object> {
    const responses: [string, ElicitResult][] = [];
    for (const [key, request] of Object.entries(inputRequests)) {
      if (!isSpecType.ElicitRequest(request)) throw new ToolError("The MCP server wants input that is not a question.");
      responses.push([key, await this.#ask(request.params as ElicitRequestParams, running)]);
    }
    // With nothing to ask, the server only wants to be polled.
    if (responses.length === 0) await delay(250, undefined, { signal: running.limit.signal });
    return { inputResponses: Object.fromEntries(responses), requestState };
  }

  /**
   * The 2025 revisions do not say which call a question belongs to. Any call of the session can carry it, and if that
   * call ends first, another takes over. When the session is in doubt too, nobody is asked.
   */
  async #askAnyCall(request: ElicitRequestParams, withdrawn: AbortSignal): Promise<ElicitResult> {
    const candidates = [...this.#running];
    if (new Set(candidates.map(({ call }) => call.sessionId)).size > 1) return { action: "cancel" };
    const count = (change: number): void => {
      this.#unattributedQuestions += change;
      this.#running.forEach((running) => this.#resetLimit(running));
    };
    count(1);
    try {
      for (const running of candidates.reverse().sort((a, b) => Number(a.asking) - Number(b.asking))) {
        if (withdrawn.aborted || !this.#running.has(running)) continue;
        const result = await untilAborted(this.#ask(request, running), withdrawn).catch(() => undefined);
        if (result) return result;
      }
      return { action: "cancel" };
    } finally {
      count(-1);
    }
  }
}
