import { randomBytes } from "node:crypto";
import { isAbsolute } from "node:path";
import { Readable, Writable } from "node:stream";
import { setImmediate as nextTick } from "node:timers/promises";
import {
  agent,
  type InitializeResponse,
  type McpServer,
  methods,
  ndJsonStream,
  PROTOCOL_VERSION,
  RequestError,
} from "@agentclientprotocol/sdk";
import { messageOf, UsageError } from "../../core/errors.ts";
import { packageVersion } from "../../core/host/paths.ts";
import { type Perdure, SessionNotFound, type TurnOptions } from "../index.ts";
import { Dialogue } from "../slash/index.ts";
import { isUnderWay } from "../status.ts";
import { mcpSettingsOf } from "./inputs.ts";
import { Thread } from "./thread.ts";

const LISTED_SESSIONS = 200;

function introduction(): InitializeResponse {
  return {
    protocolVersion: PROTOCOL_VERSION,
    agentInfo: { name: "perdure", title: "Perdure", version: packageVersion() },
    agentCapabilities: {
      loadSession: true,
      promptCapabilities: { image: true, audio: true, embeddedContext: true },
      mcpCapabilities: { http: true, sse: true },
      sessionCapabilities: { list: {} },
    },
    authMethods: [],
  };
}

/** Editors show an error's message, where the SDK would put only "Internal error". */
function explained<Context, Reply>(handle: (context: Context) => Promise<Reply>): (context: Context) => Promise<Reply> {
  return (context) =>
    handle(context).catch((error: unknown) => {
      const kind =
        error instanceof SessionNotFound
          ? "resourceNotFound"
          : error instanceof UsageError
            ? "invalidParams"
            : "internalError";
      throw new RequestError(RequestError[kind]().code, messageOf(error));
    });
}

/** Serves one editor on standard input and output until it leaves. Its sessions go on. */
export async function serveAcp(perdure: Perdure, options: TurnOptions): Promise<void> {
  const threads = new Map<string, Thread>();
  const background = new Set<Promise<unknown>>();

  /** Runs once the answer is out, since an editor drops updates for a session that it has not been told of. */
  const afterAnswer = (work: () => Promise<void>): void => {
    const task = nextTick().then(() => (connection.signal.aborted ? undefined : work()));
    background.add(task);
    void task.finally(() => background.delete(task));
  };

  const dialogueFor = (place: TurnOptions, servers: McpServer[]): Dialogue => {
    const settings = { ...options.settings, mcp_servers: mcpSettingsOf(servers) };
    return new Dialogue(perdure, { ...options, ...place, settings });
  };

  const { initialize, session } = methods.agent;
  const connection = agent({ name: "perdure" })
    .onRequest(initialize, introduction)
    .onRequest(
      session.new,
      explained(async ({ params: { cwd, mcpServers }, client }) => {
        if (!isAbsolute(cwd)) throw new UsageError(`The folder "${cwd}" is relative. Give its absolute path.`);
        // The session itself is made by its first prompt.
        const id = randomBytes(6).toString("hex");
        const dialogue = dialogueFor({ id, workspace: cwd }, mcpServers);
        await dialogue.outlook();
        const thread = new Thread(id, cwd, dialogue, client);
        threads.set(id, thread);
        afterAnswer(() => thread.announceCommands());
        return { sessionId: id };
      }),
    )
    .onRequest(
      session.load,
      explained(async ({ params: { sessionId, mcpServers }, client }) => {
        const stored = await perdure.summary(sessionId);
        await threads.get(sessionId)?.leave();
        const dialogue = dialogueFor({ sessionId, workspace: undefined }, mcpServers);
        const thread = new Thread(sessionId, stored.workspace, dialogue, client);
        threads.set(sessionId, thread);
        await thread.relay.replay();
        afterAnswer(() => thread.announceCommands());
        if (isUnderWay(stored.state)) afterAnswer(() => thread.rejoin());
        return {};
      }),
    )
    .onRequest(
      session.list,
      explained(async ({ params: { cwd } }) => ({
        sessions: (await perdure.list({ workspace: cwd ?? undefined, limit: LISTED_SESSIONS })).map(
          ({ sessionId, workspace, title, updatedAt }) => ({ sessionId, cwd: workspace, title, updatedAt }),
        ),
      })),
    )
    .onRequest(
      session.prompt,
      explained(async ({ params: { sessionId, prompt } }) => {
        const thread = threads.get(sessionId);
        if (!thread) throw new SessionNotFound(`The session "${sessionId}" is not open. Load it, or start a new one.`);
        return { stopReason: await thread.prompt(prompt) };
      }),
    )
    .onNotification(session.cancel, ({ params }) => threads.get(params.sessionId)?.cancel())
    .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>));

  await connection.closed;
  await Promise.all([...threads.values()].map((thread) => thread.leave()));
  await Promise.allSettled(background);
}
