import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeAll } from "@jest/globals";
import { connect, type Perdure } from "./client.ts";
import { ensureStack, stackStatus, stopStack } from "../../client/stack/index.ts";
import { ensureTemporalCli } from "../../client/stack/temporal-cli.ts";
import { type Script, type ScriptedModelOptions, serveScriptedModel } from "../../client/testing/index.ts";
import { removeFiles } from "../../core/host/history/session-files.ts";
import { builtFile, makePrivateFolder } from "../../core/host/paths.ts";
import { Retention } from "../../core/host/store/retention.ts";
import { homeTaskQueue } from "../../core/host/temporal.ts";
import { isActive, type Session } from "../../core/session.ts";
import { finalizers, tempFolder, until } from "./basics.ts";

type Env = Record<string, string | undefined>;
type CliOptions = { env?: Env; cwd?: string; stdin?: string };

/** The machine's environment, less everything that could point Perdure at a real provider, server or home. */
export function cleanEnv(extra: Env = {}): Env {
  const foreign = /^(ANTHROPIC_|OPENAI_|OLLAMA_|TEMPORAL_|OTEL_|PERDURE_|GITHUB_|GH_|INIT_CWD$)/;
  const kept = Object.fromEntries(Object.entries(process.env).filter(([name]) => !foreign.test(name)));
  // Work goes on this long after a kill.
  const heartbeat = { PERDURE_TEST_HEARTBEAT_TIMEOUT_MS: "2000" };
  return { ...kept, ...heartbeat, PERDURE_PERSONAL_INSTRUCTIONS: "false", ...extra };
}

/** The lines of a file that may not exist yet. */
export function linesOf(path: string) {
  return existsSync(path) ? readFileSync(path, "utf8").split("\n").filter(Boolean) : [];
}

/** What a running stack keeps open in its home. */
const STACK_FILES = /^(stack|logs|task-queue|store\.db.*)$/;

/**
 * A real local stack, with no sessions, for a whole test file. Call it once, at the top of the file. Prefer
 * `stack.client` and `stack.script` where the command line is not the point: a CLI process costs half a second.
 *
 * Starting a stack takes seconds, so the files that one Jest worker runs, one after another, inherit the same one.
 */
export function useStack() {
  const home = makePrivateFolder(join(process.env.PERDURE_TEST_HOMES!, process.env.JEST_WORKER_ID!));
  const stack = stackIn(home);
  finalizers.push(async () => {
    try {
      await forgetSessions(stack.client);
      for (const name of readdirSync(home))
        if (!STACK_FILES.test(name)) rmSync(join(home, name), { recursive: true, force: true, maxRetries: 3 });
    } catch (error) {
      // The next file starts afresh, so that only this one fails.
      await stopStack(stack.env);
      rmSync(home, { recursive: true, force: true, maxRetries: 3 });
      if (stack.client) throw error;
    } finally {
      await stack.client?.close();
    }
  });
  return stack;
}

/** Quicker than `client.delete`, which also erases each session's remains from the databases' files. */
async function forgetSessions(client: Perdure) {
  const { store, home } = client.backend;
  const forget = async (session: Session) => {
    if (isActive(session) && session.taskQueue === homeTaskQueue(client.backend.env)) await client.cancel(session.id);
    const workflow = (await client.backend.temporal(session.taskQueue)).workflow.getHandle(session.id);
    // It may have ended, or never begun.
    await workflow.terminate().catch(() => {});
    for (const { id } of [session, ...(await store.sessions.subagentsOf(session.id))]) await removeFiles(home, id);
    await new Retention(store.database).remove(session.id);
  };
  await Promise.all((await store.sessions.list()).map(forget));
}

/**
 * As `useStack`, in a new home that no other file sees. It is for a file that needs a past of its own (a prepared
 * store, untouched logs), starts the stack with other variables, or leaves more than sessions in Temporal.
 */
export function useOwnStack(extraEnv: Env = {}) {
  const stack = stackIn(tempFolder(), extraEnv);
  finalizers.push(async () => {
    await stack.client?.close();
    await stopStack(stack.env);
  });
  return stack;
}

function stackIn(home: string, extraEnv: Env = {}) {
  const env = cleanEnv({ PERDURE_HOME: home, ...extraEnv });
  const cleanups: (() => unknown)[] = [];

  /** Starts the built CLI. `output` grows as it prints; `done` settles when it exits. */
  function spawnCli(args: string[], options: CliOptions = {}) {
    const child: ChildProcess = spawn(process.execPath, [builtFile("client/cli/main.js"), ...args], {
      env: { ...env, ...options.env },
      cwd: options.cwd ?? tempFolder(),
    });
    const output = { stdout: "", stderr: "" };
    child.stdout!.setEncoding("utf8").on("data", (text) => (output.stdout += text));
    child.stderr!.setEncoding("utf8").on("data", (text) => (output.stderr += text));
    child.stdin!.end(options.stdin);
    cleanups.push(() => child.kill("SIGKILL"));
    const done = new Promise<number | null>((resolve) => child.on("close", resolve)).then((code) => ({
      code,
      ...output,
      /** Standard output as JSON, with --json. */
      json: args.includes("--json") && output.stdout ? JSON.parse(output.stdout) : undefined,
    }));
    return { child, output, done };
  }

  const stack = {
    home,
    env,
    client: undefined as unknown as Perdure,
    spawnCli,
    cli: (args: string[], options?: CliOptions) => spawnCli(args, options).done,

    /** Saves `source` outside the workspace, for `run-script`. */
    scriptFile(source: string, extension = "ts") {
      const path = join(tempFolder(), `${randomUUID().slice(0, 8)}.${extension}`);
      writeFileSync(path, source);
      return path;
    },

    /** Runs a script through the library, with --yes, in a fresh workspace unless told otherwise. */
    script: (source: string, options: Parameters<Perdure["runScript"]>[1] = {}) =>
      stack.client.runScript(source, {
        yes: true,
        ...(options.sessionId ? {} : { workspace: tempFolder() }),
        ...options,
      }),

    /** A scripted model, and a client whose turns use it. Both are closed after the test. */
    async model(script: Script, options?: ScriptedModelOptions) {
      const model = await serveScriptedModel(script, options);
      const client = await connect({ env: { ...env, ...model.env } });
      cleanups.push(
        () => model.close(),
        () => client.close(),
      );
      return { model, client };
    },

    async events(sessionId: string) {
      const events: any[] = [];
      for await (const event of stack.client.events(sessionId)) events.push(event);
      return events;
    },

    status: () => stackStatus(env),

    /** SIGKILLs the worker or the server, and waits for the stack to start another. */
    async kill(part: "worker" | "server") {
      const pidOf = async () => (await stackStatus(env))[`${part}Pid`];
      const pid = await until(pidOf);
      process.kill(pid, "SIGKILL");
      await until(async () => ![pid, null].includes(await pidOf()), `a new ${part}`);
    },

    /** Runs Temporal's own CLI against the stack's server. */
    async temporal(...args: string[]) {
      const { temporalAddress } = await ensureStack(env);
      const options = { encoding: "utf8", env, maxBuffer: 1 << 28 } as const;
      return execFileSync(await ensureTemporalCli(env), [...args, "--address", temporalAddress], options);
    },
  };

  beforeAll(async () => {
    await ensureStack(env);
    stack.client = await connect({ env });
  }, 240_000);
  afterEach(async () => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  });
  return stack;
}
