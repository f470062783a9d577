import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, jest, test } from "@jest/globals";
import { z } from "zod";
import { defineTool, SessionNotFound, TransientError } from "../../client/index.ts";
import { calls, holds, runs, says, thinks } from "../../client/testing/index.ts";
import { type EmbeddedWorker, startWorker } from "../../worker/index.ts";
import { runNode, userProject } from "../install/project.ts";
import { tempFolder, until } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";

const stack = useStack();

describe("a program", () => {
  test("gets an answer in a few lines, and exits by itself even if it closes nothing", async () => {
    const { model } = await stack.model([says("Forty-two.")]);
    const cwd = userProject({
      "main.js": `import { connect } from "perdure";\nconst perdure = await connect();\nconsole.log((await perdure.run("Well?")).text);`,
    });
    const run = await runNode(["main.js"], { cwd, env: { ...stack.env, ...model.env } });
    expect(run).toEqual({ code: 0, stdout: "Forty-two.\n", stderr: "" });
  });

  test("in CommonJS can use all three entry points", async () => {
    const cwd = userProject({
      "main.cjs": `
        const { defineTool, SessionNotFound, TransientError, UnavailableError, UsageError } = require("perdure");
        const { runs, says, serveScriptedModel } = require("perdure/testing");
        const { startWorker } = require("perdure/worker");
        const { z } = require("zod");
        let tries = 0;
        const double = defineTool({ name: "double", description: "x", input: z.object({ n: z.number().default(21) }), effects: [],
          run({ n }) { if (tries++ === 0) throw new TransientError("busy", { retryAfterMs: 1 }); return n * 2; } });
        (async () => {
          const model = await serveScriptedModel([runs("return double({})"), says("Done.")]);
          const worker = await startWorker({ name: "cjs", tools: [double], env: { ...process.env, ...model.env } });
          await worker.client.run("Go");
          const error = await worker.client.show("none").catch((error) => error);
          console.log(model.requests[1].lastResult.includes("42"), ...[SessionNotFound, UsageError, UnavailableError].map((kind) => error instanceof kind));
          await Promise.all([worker.close(), model.close()]);
        })();`,
    });
    expect(await runNode(["main.cjs"], { cwd, env: stack.env })).toMatchObject({
      code: 0,
      stdout: "true true true false\n",
    });
  });

  test("that is killed takes up its sessions when it starts again, and repeats no effect", async () => {
    const cwd = userProject({
      "main.js": `
        import { appendFileSync } from "node:fs";
        import { startWorker } from "perdure/worker";
        const run = ({ hang }) => (appendFileSync("effects", hang ? "hung\\n" : "done\\n"), hang && new Promise(() => {}));
        const worker = await startWorker({ name: "shop", tools: [{ name: "pay", description: "x", input: { type: "object" }, effects: ["network"], run }] });
        const script = "await pay({}); return pay({ hang: true }).catch((error) => error.name)";
        const turn = await (process.argv[2] ? worker.client.attach("order") : worker.client.startScript(script, { id: "order", yes: true }));
        console.log((await turn.result()).value);
        await worker.close();`,
    });
    const first = spawn(process.execPath, ["main.js"], { cwd, env: stack.env, stdio: "ignore" });
    try {
      await until(() => linesOf(join(cwd, "effects")).length === 2);
    } finally {
      first.kill("SIGKILL");
    }
    await once(first, "exit");
    expect(await runNode(["main.js", "again"], { cwd, env: stack.env })).toMatchObject({
      code: 0,
      stdout: "OutcomeUnknown\n",
    });
    expect(linesOf(join(cwd, "effects"))).toEqual(["done", "hung"]);
  });
});

describe("the client", () => {
  test("gives the same events, in order, to the iterator and to listeners; one that throws stops nothing", async () => {
    const { client } = await stack.model([thinks("Hmm.", runs('return glob({ pattern: "*" })')), says("None.")]);
    const warn = jest.spyOn(process, "emitWarning").mockImplementation(() => {});
    const turn = await client.start("Look", { workspace: tempFolder() });
    const heard: string[] = [];
    const removed = jest.fn(() => void turn.off("*", removed));
    turn
      .on("*", async ({ seq }) => void (await new Promise(setImmediate), heard.push(`first ${seq}`)))
      .on("assistant_message", () => Promise.reject(new Error("my mistake")))
      .on("*", removed)
      .on("*", ({ seq }) => heard.push(`last ${seq}`));
    const events: any[] = [];
    for await (const event of turn) events.push(event);

    expect(heard).toEqual(events.flatMap(({ seq }) => [`first ${seq}`, `last ${seq}`]));
    expect(removed).toHaveBeenCalledTimes(1);
    expect(warn).toHaveBeenCalledWith(expect.stringContaining("my mistake"), "PerdureWarning");
    warn.mockRestore();
    expect(events.map(({ type }) => type)).toEqual(
      expect.arrayContaining(["session", "user_message", "reasoning", "provider_metadata", "assistant_message"]),
    );
    const script = events.find(({ type }) => type === "tool_call");
    expect(events).toContainEqual(
      expect.objectContaining({ type: "tool_result", name: "glob", parent: script.id, durationMs: expect.any(Number) }),
    );
    expect(await turn.result()).toMatchObject({ state: "completed", text: "None." });
  });

  test("cancels by AbortSignal, and starts nothing for one that is already aborted", async () => {
    const held = holds(says("A long answer"));
    const { client } = await stack.model([held, says("Back.")]);
    const workspace = tempFolder();
    await expect(client.run("No", { workspace, signal: AbortSignal.abort() })).rejects.toMatchObject({
      name: "AbortError",
    });
    expect(await client.list({ workspace })).toEqual([]);

    const controller = new AbortController();
    const running = client.run("Talk", { workspace, signal: controller.signal });
    await held.reached;
    controller.abort();
    const { state, sessionId } = await running;
    expect(state).toBe("cancelled");
    expect((await (await client.send(sessionId, "Again")).result()).text).toBe("Back.");
  });

  test("pauses, resumes, approves, attaches and cancels", async () => {
    const { client } = stack;
    const waiting = await stack.script('await shell({ command: "true" }); await sleep(3_600_000);', { yes: false });
    const { sessionId } = waiting;
    expect(waiting).toMatchObject({ state: "waiting", pending: [{ kind: "approval", tool: "shell" }] });
    await client.approve(sessionId);
    await until(async () => (await stack.events(sessionId)).some((event) => event.type === "tool_result"));
    await client.pause(sessionId);
    expect((await (await client.attach(sessionId)).result()).state).toBe("paused");
    const resumed = await client.resume(sessionId);
    await until(async () => (await stack.events(sessionId)).filter((event) => event.state === "running").length === 2);
    expect((await client.cancel(sessionId)).state).toBe("cancelled");
    expect((await resumed.result()).state).toBe("cancelled");
    await expect(client.attach("no-such-session")).rejects.toBeInstanceOf(SessionNotFound);
  });

  test("lists, forks, rewinds and measures", async () => {
    const { client, model } = await stack.model([
      says("One."),
      runs('await write_file({ path: "a", content: "" })'),
      says("Two."),
      says("Fork."),
    ]);
    const workspace = tempFolder();
    const first = await client.run("First", { workspace });
    const { sessionId } = first;
    const fork = await client.fork(sessionId);
    const { usage } = await client.run("Second", { sessionId, yes: true });
    expect(await client.metrics(sessionId)).toMatchObject({
      steps: 3,
      outputTokens: first.usage.outputTokens + usage.outputTokens,
    });
    expect(await client.rewind(sessionId, { turns: 1 })).toMatchObject({ applied: true, toTurn: 1 });
    expect(existsSync(join(workspace, "a"))).toBe(false);
    await client.run("Other", fork);
    expect(model.requests[3].text).toMatch(/First[^]*One\./);
    expect(model.requests[3].text).not.toContain("Second");
    expect((await client.list({ workspace })).map((session) => session.sessionId)).toEqual([fork.sessionId, sessionId]);
  });
});

describe("a worker inside the program", () => {
  const attempts: Record<string, string[]> = {};
  const cyclic: any = {};
  cyclic.self = cyclic;
  const results = {
    rich: { date: new Date(0), map: new Map([["a", 1n]]), set: new Set([2n ** 64n]), gone: undefined, nan: NaN },
    nothing: undefined,
    bytes: { file: Buffer.from("x") },
    cyclic,
  };
  const flaky = (name: string, beforeEffect: boolean, rest: object) =>
    defineTool({
      name,
      description: "Always busy.",
      effects: ["network"],
      ...rest,
      run(_, { callId }) {
        (attempts[name] ??= []).push(callId);
        throw new TransientError("busy", { beforeEffect });
      },
    });
  let aborted = false;
  const tools = [
    defineTool({
      name: "crm.find",
      description: "Find a customer.",
      input: z.object({
        name: z
          .string()
          .transform((name) => name.toUpperCase())
          .refine((name) => name !== "ROOT", "is reserved"),
        limit: z.int().default(10),
      }),
      output: z.object({ name: z.string(), limit: z.number() }),
      effects: ["write"],
      run: (args) => args,
    }),
    defineTool({
      name: "give",
      description: "Give a value.",
      input: { type: "object", properties: { kind: { enum: Object.keys(results) } }, required: ["kind"] },
      effects: [],
      exposure: "both",
      promptSnippet: "gives odd values",
      guidelines: ["Ask for one kind at a time."],
      run: ({ kind }) => results[kind as string],
    }),
    defineTool({
      name: "interview",
      description: "Ask the user.",
      effects: [],
      run: async (_, context) => ({
        keys: Object.keys(context).sort(),
        facts: [context.workspace, context.env.PERDURE_HOME],
        answer: await context.ask({ message: "How many?", schema: { type: "number" } }),
        media: (await context.saveMedia(Buffer.from("RIFF\0\0\0\0WAVEfmt "), "audio/wav")).bytes,
      }),
    }),
    defineTool({
      name: "slow",
      description: "Never ends.",
      effects: ["read"],
      timeoutMs: 50,
      run: (_, { signal }) => once(signal, "abort").then(() => (aborted = true)),
    }),
    flaky("refused", true, { attempts: 2 }),
    flaky("broke_off", false, {}),
    flaky("idempotent", false, { recovery: "repeat" }),
  ];
  let worker: EmbeddedWorker;
  beforeAll(async () => {
    const register = (api) => api.on("before_tool", ({ name }) => (name === "shell" ? { block: "no" } : undefined));
    worker = await startWorker({ name: "tests", tools, register, env: { ...stack.env, PERDURE_LOG_LEVEL: "error" } });
  });
  afterAll(() => worker?.close());
  const script = (source: string, options = {}) =>
    worker.client.runScript(source, { workspace: tempFolder(), yes: true, ...options });
  const outcomes = async (...made: string[]) =>
    (
      await script(
        `return Promise.all([${made}].map((call) => call.catch((error) => error.name + ": " + error.message)))`,
      )
    ).value;

  test("applies zod's defaults and transforms, and its refinements before anyone is asked", async () => {
    expect((await script('return crm.find({ name: "ada" })')).value).toEqual({ name: "ADA", limit: 10 });
    expect(await script('return crm.find({ name: "root" })', { yes: false })).toMatchObject({
      error: { name: "InvalidArguments", message: expect.stringContaining('"name": is reserved') },
    });
    expect((await script('return crm.find({ name: "ada" })', { yes: false })).state).toBe("waiting");
    expect((await script('return (await crm.find({ name: "ada" })).nmae')).error?.message).toContain("nmae");
  });

  test("makes each result plain JSON", async () => {
    expect(
      await outcomes(...[...Object.keys(results), "other"].map((kind) => `give({ kind: "${kind}" as any })`)),
    ).toEqual([
      { date: "1970-01-01T00:00:00.000Z", map: { a: 1 }, set: ["18446744073709551616"], nan: null },
      null,
      expect.stringMatching(/the call ran.*saveMedia/),
      expect.stringMatching(/the call ran.*circular/),
      expect.stringMatching(/^InvalidArguments/),
    ]);
  });

  test("keeps to each tool's time limit, attempts and recovery, and to the program's guard", async () => {
    expect(
      await outcomes("slow({})", "refused({})", "broke_off({})", "idempotent({})", 'shell({ command: "true" })'),
    ).toEqual(
      ["TimeoutError", "TransientError", "OutcomeUnknown", "TransientError", "Denied"].map((name) =>
        expect.stringMatching(`^${name}`),
      ),
    );
    expect(aborted).toBe(true);
    expect([attempts.refused.length, attempts.broke_off.length, attempts.idempotent.length]).toEqual([2, 1, 3]);
    expect(new Set(attempts.idempotent).size).toBe(1);
  });

  test("gives a tool a small context, through which any client can answer it", async () => {
    const workspace = tempFolder();
    const { sessionId, pending } = await script("return interview({})", { workspace });
    expect(pending).toMatchObject([{ kind: "question", message: "How many?" }]);
    await stack.client.answer(sessionId, 3);
    expect((await (await stack.client.attach(sessionId)).result()).value).toEqual({
      keys: ["ask", "callId", "env", "key", "recovering", "saveMedia", "sessionId", "signal", "workspace"],
      facts: [workspace, stack.home],
      answer: 3,
      media: 16,
    });
  });

  test("shows the model the tools as declared, and other workers' sessions none of them", async () => {
    const { sessionId } = await script("return 1");
    const { client, model } = await stack.model([calls("give", { kind: "rich" }), says("Odd.")]);
    await client.run("Go", { sessionId });
    expect(model.requests[0].tools.map(({ name }) => name).sort()).toEqual(["execute_code", "give"]);
    expect(model.requests[0].system).toContain("give: gives odd values\n- Ask for one kind at a time.");
    expect(model.requests[1].lastResult).toContain("1970");
    expect((await stack.script("return typeof (globalThis as any).give")).value).toBe("undefined");
  });

  test("needs a name", async () => {
    await expect(startWorker({ tools } as any)).rejects.toThrow("Give the worker a name");
  });
});
