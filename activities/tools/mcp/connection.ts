import { setTimeout as delay } from "node:timers/promises";
import {
  type CallToolResult,
  type Client,
  type ElicitRequestParams,
  type ElicitResult,
  type GetPromptResult,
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
import { isJsonObject, type JsonObject } from "../../../core/json.ts";
import { type CallContext, ToolError, TransientError } from "../../engine/tool.ts";
import { untilAborted } from "../../engine/until-aborted.ts";
import { elicit } from "./elicitation.ts";
import { lostSession, requestFault } from "./faults.ts";
import { handshake, type Link } from "./handshake.ts";
import type { HttpSession } from "./http.ts";
import {
  type ListedPrompt,
  type ListedResource,
  type ListedTool,
  type Listing,
  listPrompts,
  listResources,
  listTools,
} from "./listing.ts";
import { type AnyResult, anyResult, builtInTasks, extensionTasks, type Tasks } from "./tasks.ts";
import { toolResultOf } from "./tool-result.ts";
import { NO_TIMEOUT, TimeLimit } from "./waiting.ts";
import { markNumbers } from "../../../sandbox/long-integers.ts";

const MAX_ROUNDS = 100;
const POLL_MS = { least: 50, usual: 1000, most: 60_000 };

/** All that another connection needs to find a task again. Many servers know a task only within its session. */
export type TaskHandle = { taskId: string; session?: HttpSession };

interface Running {
  call: CallContext;
  limit: TimeLimit;
  asking: boolean;
}

/** Sends one round of a request. `answers` holds what the server asked for in the round before. */
type Send<Result> = (answers: object, options: RequestOptions, running: Running) => Promise<Result>;

/** One live connection to a server, and the calls that run on it. */
export class Connection {
  /** False once it is closed, or the server has forgotten it. */
  usable = true;

  readonly #server: ResolvedServer;
  readonly #home: string;
  readonly #client: Client;
  readonly #transport: Transport;
  readonly #taskExtension: Link["taskExtension"];
  readonly #tasks: Tasks;
  /** Tasks that may still run in this session. While there are any, closing leaves the session open for a retry. */
  readonly #openTasks = new Set<string>();
  readonly #running = new Set<Running>();
  /** Cached only for a local server that announces changes to its tools. */
  #listing: Promise<Listing> | undefined;
  #unattributedQuestions = 0;

  static async open(server: ResolvedServer, home: string, signal: AbortSignal): Promise<Connection> {
    return new Connection(server, home, await handshake(server, home, signal));
  }

  private constructor(server: ResolvedServer, home: string, { client, transport, taskExtension }: Link) {
    this.#server = server;
    this.#home = home;
    this.#client = client;
    this.#transport = transport;
    this.#taskExtension = taskExtension;
    this.#tasks = client.getProtocolEra() === "modern" ? extensionTasks(taskExtension) : builtInTasks(client);
    client.onclose = () => void (this.usable = false);
    // The SSE transport gets every answer on one stream, so the connection is over when that stream fails.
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

  async callTool(
    { name, inputSchema, mayBeTask }: ListedTool,
    args: JsonObject,
    call: CallContext,
  ): Promise<{ result: CallToolResult } | { task: TaskHandle }> {
    const answer = await this.#request(call, async (answers, options): Promise<AnyResult> => {
      const params = { name, arguments: markNumbers(args, inputSchema), ...answers };
      if (this.#client.getProtocolEra() !== "modern") {
        const request = { method: "tools/call", params: { ...params, ...(mayBeTask && { task: {} }) } };
        return this.#client.request(request, anyResult, options);
      }
      // Given the output schema, the SDK would throw away a result that strays from it, after the tool has acted.
      const toolDefinition = { name, inputSchema } as Tool;
      const outcome = await this.#taskExtension.callTool(params, { ...options, toolDefinition });
      return outcome.kind === "task" ? { task: outcome.task } : outcome.result;
    });
    const taskId = isJsonObject(answer.task) ? answer.task.taskId : undefined;
    if (typeof taskId !== "string") return { result: toolResultOf(answer, this.#server) };
    this.#openTasks.add(taskId);
    const [id, protocolVersion] = [this.#transport.sessionId, this.#client.getNegotiatedProtocolVersion()];
    return { task: { taskId, ...(id && protocolVersion && { session: { id, protocolVersion } }) } };
  }

  async followTask(task: TaskHandle, call: CallContext): Promise<CallToolResult> {
    const result = await this.#inSessionOf(task, call, (connection) =>
      connection.#request(call, (_answers, options, running) =>
        connection.#tasks.follow(task.taskId, {
          options,
          retrying: (request) => connection.#retrying(request, running),
          rest: (milliseconds) => connection.#rest(milliseconds, running),
          answer: (questions) => connection.#answerAll(questions, running),
        }),
      ),
    );
    return toolResultOf(result, this.#server);
  }

  /** Gives the task's result if it had already completed. */
  async cancelTask(task: TaskHandle, call: CallContext): Promise<CallToolResult | undefined> {
    const result = await this.#inSessionOf(task, call, (connection) =>
      connection.#request(call, (_answers, options) => connection.#tasks.cancel(task.taskId, options)),
    );
    return result && toolResultOf(result, this.#server);
  }

  listResources(call: CallContext): Promise<ListedResource[]> {
    return this.#request(call, (_answers, options) => listResources(this.#client, options));
  }

  readResource(uri: string, call: CallContext): Promise<ReadResourceResult> {
    return this.#request(call, (answers, options) =>
      this.#client.readResource({ uri, ...answers }, { ...options, cacheMode: "bypass" }),
    );
  }

  listPrompts(call: CallContext): Promise<ListedPrompt[]> {
    return this.#request(call, (_answers, options) => listPrompts(this.#client, options));
  }

  getPrompt(name: string, args: Record<string, string>, call: CallContext): Promise<GetPromptResult> {
    return this.#request(call, (answers, options) =>
      this.#client.getPrompt({ name, arguments: args, ...answers }, options),
    );
  }

  async close(): Promise<void> {
    this.usable = false;
    if (this.#transport instanceof StreamableHTTPClientTransport && this.#openTasks.size === 0) {
      await untilAborted(this.#transport.terminateSession(), AbortSignal.timeout(1000)).catch(() => {});
    }
    await this.#transport.close();
  }

  /** Ends a task by `work`: in the session that started it if the server still has that, and otherwise in this one. */
  async #inSessionOf<Result>(
    { taskId, session }: TaskHandle,
    call: CallContext,
    work: (connection: Connection) => Promise<Result>,
  ): Promise<Result> {
    if (session && session.id !== this.#transport.sessionId) {
      const link = await handshake(this.#server, this.#home, call.signal, session);
      const earlier = new Connection(this.#server, this.#home, link);
      try {
        return await work(earlier);
      } catch (error) {
        if (earlier.usable) throw error;
      } finally {
        // Other calls may be waiting for their tasks in that session, so it is left open.
        await link.transport.close();
      }
    }
    const result = await work(this);
    this.#openTasks.delete(taskId);
    return result;
  }

  /** A task outlasts a fault of the network, so a request about it is made again until the call's time runs out. */
  async #retrying<Result>(request: () => Promise<Result>, running: Running): Promise<Result> {
    const { signal } = running.limit;
    for (;;) {
      try {
        const result = await request();
        this.#resetLimit(running);
        return result;
      } catch (error) {
        if (!(this.#fault(error, signal) instanceof TransientError) || !this.usable) throw error;
        await delay(POLL_MS.usual, undefined, { signal });
      }
    }
  }

  /** The wait is never so long that the call's time would run out in it. */
  #rest(milliseconds: number | undefined, { limit }: Running): Promise<void> {
    const most = Math.min(POLL_MS.most, (this.#server.timeout_seconds * 1000) / 2);
    const wait = Math.min(Math.max(milliseconds ?? POLL_MS.usual, POLL_MS.least), most);
    return delay(wait, undefined, { signal: limit.signal });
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
        const result = await send(answers ?? {}, options, running).catch((error: unknown) => {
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
      // Even if this round was never sent, an earlier one was, and the server may have acted on it.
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
    // With nothing to ask, the server only wants to be polled.
    if (Object.keys(inputRequests).length === 0) await this.#rest(250, running);
    return { inputResponses: await this.#answerAll(inputRequests, running), requestState };
  }

  async #answerAll(questions: Record<string, unknown>, running: Running): Promise<Record<string, ElicitResult>> {
    const answers: [string, ElicitResult][] = [];
    for (const [key, request] of Object.entries(questions)) {
      if (!isSpecType.ElicitRequest(request)) throw new ToolError("The MCP server wants input that is not a question.");
      answers.push([key, await this.#ask(request.params as ElicitRequestParams, running)]);
    }
    return Object.fromEntries(answers);
  }

  /**
   * The 2025 revisions do not say which call a question belongs to, so it is shown under any running call, and under
   * the next if that one ends. If the running calls are of several sessions, it is cancelled: the wrong user might see it.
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
