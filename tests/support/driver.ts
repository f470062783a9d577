import { createServer } from "node:http";
import { z } from "zod";
import { runHostCommand } from "../../activities/commands/index.ts";
import { callTool } from "../../activities/engine/calls/call-tool.ts";
import { cancelTurn } from "../../activities/engine/control/close.ts";
import { openSession } from "../../activities/engine/control/open.ts";
import { runScript } from "../../activities/engine/script/run-script.ts";
import type { Services } from "../../activities/engine/step/services.ts";
import { builtIn, type Tool } from "../../activities/engine/tool.ts";
import { cpythonTools } from "../../activities/tools/cpython/index.ts";
import { fileTools } from "../../activities/tools/files/index.ts";
import { processTools } from "../../activities/tools/processes/process-tools.ts";
import { shellTool } from "../../activities/tools/processes/shell.ts";
import { releaseSupervisor } from "../../activities/tools/processes/supervisor/link.ts";
import { webFetch } from "../../activities/tools/web/web-fetch.ts";
import { approve, deny } from "../../client/sessions/decisions.ts";
import { emit } from "../../client/sessions/emit.ts";
import { currentResult, newOrigin } from "../../client/sessions/lookup.ts";
import { planOf } from "../../client/sessions/plans.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { scriptOf } from "../../core/phases.ts";
import { firstCheckpoint } from "../../core/session.ts";
import { type SettingsInput, settingsSchema } from "../../core/settings/index.ts";
import { finalizers, stopServer, tempFolder } from "./basics.ts";
import { createHost, NEVER } from "./host.ts";

/** A service outside Perdure that keeps what it is sent. `answer` gives a request's status. */
export async function serveLedger(answer: (body: any, path: string) => number | object = () => 200) {
  const received: any[] = [];
  const reads: string[] = [];
  const server = createServer(async (request, response) => {
    const text = Buffer.concat(await (request as any).toArray()).toString();
    const body = text ? JSON.parse(text) : undefined;
    const reply = answer(body, request.url!);
    const status = typeof reply === "number" ? reply : 200;
    if (request.method === "GET") reads.push(request.url!);
    else if (status < 400 || status >= 500) received.push(body);
    response.writeHead(status).end(JSON.stringify(typeof reply === "number" ? { id: `r${received.length}` } : reply));
  });
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  finalizers.push(() => stopServer(server));
  const host = `127.0.0.1:${(server.address() as any).port}`;
  return { url: `http://${host}`, host, received, reads };
}

/** A tool that cannot be repeated safely, and keeps its calls in `calls`. */
export function recordingTool(name: string, run: (args: any) => any = () => null, extra = {}) {
  const calls: any[] = [];
  const input = z.looseObject({});
  const act = (args) => {
    const value = run(args);
    calls.push(args);
    return value;
  };
  return {
    calls,
    tool: builtIn({ name, description: "", input, effects: ["write"], recovery: "unknown", run: act, ...extra }),
  };
}

interface ScriptOptions {
  language?: string;
  input?: unknown;
  yes?: boolean;
  directive?: string;
  /** Stops driving once this is true, with the script wherever it then stands. */
  until?(): boolean;
  /** Which of the open calls finishes next. Without it, all do. */
  pick?(count: number): number;
  services?: Services;
}

/** The engine with the built-in tools. Its sessions are driven as the workflow would, and answered as the library does. */
export async function createDriver(extraTools: Tool[] = [], extraEnv = {}) {
  const tools = [...fileTools, shellTool, ...processTools, ...cpythonTools, webFetch, ...extraTools];
  const host = await createHost(tools, extraEnv);
  const { store } = host;
  finalizers.push(releaseSupervisor);
  const backend = { store, async signal() {} } as any;

  async function session(
    files: Record<string, string> = {},
    settings: SettingsInput = {},
    workspace = tempFolder(files),
    identity = {},
  ) {
    const record = recordOf(settingsSchema.parse({ snapshots: false, ...settings }));
    const origin = { ...newOrigin(undefined, workspace, "queue"), ...identity };
    await store.sessions.create({ origin, checkpoint: firstCheckpoint(record.hash, "Test"), records: [record] });
    const sessionId = origin.id;
    const load = async () => (await store.sessions.get(sessionId))!;
    let inputs = 0;

    async function events(type?: string) {
      const found: any[] = [];
      for await (const event of store.events.read(sessionId))
        if (event.type === (type ?? event.type)) found.push(event);
      return found;
    }

    /** Goes on until the turn ends or waits for a person. */
    async function drive({ until, pick, services = host.services }: ScriptOptions = {}) {
      let position = await openSession(services, { sessionId });
      while (position.next.kind === "script" && !until?.()) {
        const { calls, ready, wakeAt, parked } = position.next;
        const chosen = ready ? [] : pick && calls.length > 0 ? [calls[pick(calls.length)]] : calls;
        if (!ready && chosen.length === 0 && (parked || wakeAt === undefined)) break;
        for (const { id } of chosen) await callTool(services, id, NEVER);
        position = await runScript(
          services,
          { sessionId, after: position.step, finished: chosen.map(({ id }) => id) },
          NEVER,
        );
      }
      const report = (await events("tool_result")).findLast((event) => event.journal)?.preview;
      return { ...(await currentResult(store, sessionId)), report } as any;
    }

    const sourceOf = (source: string, { language = "typescript", input = null, directive }: ScriptOptions) => ({
      language,
      source,
      input,
      name: "script",
      directive,
    });

    async function command(name: string, args: unknown) {
      const request = await store.records.post({ command: name, args, sessionId });
      const reply = await store.records.peek<any>(await runHostCommand(host.services, request, NEVER));
      if (reply.error) throw Object.assign(new Error(), reply.error);
      return reply.value;
    }

    return {
      sessionId,
      workspace,
      events,
      drive,
      async run(source: string, options: ScriptOptions = {}) {
        const script = recordOf(sourceOf(source, options));
        await store.inputs.add(
          sessionId,
          `${inputs++}`,
          { kind: "script", script: script.hash, yes: options.yes ?? true },
          [script],
        );
        return drive(options);
      },
      async resume() {
        await store.inputs.add(sessionId, `${inputs++}`, { kind: "resume", yes: true }, []);
        return drive();
      },
      async cancel() {
        const { step, lastInput } = await load();
        await cancelTurn(host.services, { sessionId, after: step, throughInput: lastInput });
        return drive();
      },
      /** As when the worker dies. */
      async loseIsolate() {
        host.services.idleScripts.drop(scriptOf((await load()).checkpoint.turn)?.id ?? "");
      },
      emit: async (name: string, value?: any, key?: string) => emit(backend, await load(), name, value, { key }),
      /** As the signal `wake` does, or a timer that is due. */
      async wake(options: ScriptOptions = {}) {
        await runScript(
          options.services ?? host.services,
          { sessionId, after: (await load()).step, finished: [] },
          NEVER,
        );
        return drive(options);
      },
      plan: async () => planOf(backend, await load()),
      approve: async (options = {}) => approve(backend, await load(), options),
      deny: async (options = {}) => deny(backend, await load(), options),
      planScript: (source: string, options: ScriptOptions = {}) => command("plan", sourceOf(source, options)),
      previewAmend: (source: string) => command("previewAmend", sourceOf(source, { directive: "amend" })),
      diff: (options = {}) => command("diff", options),
      rewind: () => command("rewind", {}),
      resolve: (options: object) => command("resolve", { by: "ada", ...options }),
    };
  }
  return { ...host, tools, backend, session };
}
