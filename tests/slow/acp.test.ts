import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";
import { client, type McpServer, methods, ndJsonStream, PROTOCOL_VERSION } from "@agentclientprotocol/sdk";
import { afterAll, beforeAll, beforeEach, expect, test } from "@jest/globals";
import {
  fails,
  holds,
  runs,
  says,
  type ScriptedModel,
  type ScriptedReply,
  serveScriptedModel,
  thinks,
} from "../../client/testing/index.ts";
import { builtFile } from "../../core/host/paths.ts";
import { BUILT_IN_COMMANDS } from "../../core/slash.ts";
import { tempFolder, until } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";
import { officialServer } from "../support/mcp/servers.ts";

const stack = useStack();
const { session } = methods.agent;
const stops: (() => unknown)[] = [];
let replies: ScriptedReply[] = [];
let model: ScriptedModel;
let editor: Awaited<ReturnType<typeof openEditor>>;

/** The SDK's own client, talking to the built command. A permission with no choice left is never answered. */
async function openEditor(...args: string[]) {
  const child = spawn(process.execPath, [builtFile("client/cli/main.js"), "acp", ...args], {
    env: { ...stack.env, ...model.env },
    stdio: ["pipe", "pipe", "inherit"],
  });
  stops.push(() => child.kill("SIGKILL"));
  const seen: any[] = [];
  const asked: any[] = [];
  const choices: string[] = [];
  const plans: any[] = [];
  const planChoices: string[] = [];
  const { agent } = client({ name: "editor" })
    .onNotification(methods.client.session.update, ({ params }) => void seen.push(params))
    .onRequest(methods.client.session.requestPermission, async ({ params, signal }) => {
      const isPlan = params.toolCall.toolCallId.startsWith("plan-");
      (isPlan ? plans : asked).push({ ...params, signal });
      const optionId = (isPlan ? planChoices : choices).shift();
      if (optionId) return { outcome: { outcome: "selected", optionId } };
      await once(signal, "abort");
      return { outcome: { outcome: "cancelled" } };
    })
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as any));
  const hello = await agent.request(methods.agent.initialize, { protocolVersion: PROTOCOL_VERSION });

  const threadOf = (sessionId: string, cwd: string) => {
    const updates = (kind: string) =>
      seen
        .filter((each) => each.sessionId === sessionId && each.update.sessionUpdate === kind)
        .map((each) => each.update);
    return {
      sessionId,
      cwd,
      updates,
      text: (kind = "agent_message_chunk") =>
        updates(kind)
          .map(({ content }) => content.text)
          .join(""),
      /** Each call as the editor would now show it. */
      calls: () =>
        updates("tool_call")
          .filter((call) => !call.toolCallId.startsWith("plan-"))
          .map((call) =>
            Object.assign(
              {},
              call,
              ...updates("tool_call_update").filter((each) => each.toolCallId === call.toolCallId),
            ),
          ),
      prompt: async (text: string, ...blocks: any[]) =>
        (await agent.request(session.prompt, { sessionId, prompt: [{ type: "text", text }, ...blocks] })).stopReason,
      cancel: () => agent.notify(session.cancel, { sessionId }),
    };
  };
  return {
    child,
    agent,
    hello,
    asked,
    choices,
    plans,
    planChoices,
    async open(files = {}, mcpServers: McpServer[] = []) {
      const cwd = tempFolder(files);
      return threadOf((await agent.request(session.new, { cwd, mcpServers })).sessionId, cwd);
    },
    async load({ sessionId, cwd }: { sessionId: string; cwd: string }) {
      await agent.request(session.load, { sessionId, cwd, mcpServers: [] });
      return threadOf(sessionId, cwd);
    },
  };
}

const append = (word: string) => `await shell({ command: "echo ${word} >> trail.txt" });`;

beforeAll(async () => {
  model = await serveScriptedModel(() => replies.shift()!);
  editor = await openEditor();
});
beforeEach(() => {
  replies = [];
  model.requests.length = editor.asked.length = editor.plans.length = 0;
});
afterAll(async () => {
  for (const stop of stops) stop();
  await model.close();
});

test("streams thoughts and words, and shows a script with its nested calls", async () => {
  expect(editor.hello).toMatchObject({ protocolVersion: 1, agentCapabilities: { loadSession: true } });
  const reply = holds(says("It holds a fence"));
  const code = 'for (let n = 0; n < 150; n++) await read_file({ path: "a.txt" });\nreturn "``` done"';
  replies = [thinks("Let me look", runs(code)), reply];
  const thread = await editor.open({ "a.txt": "alpha" });
  const prompting = thread.prompt("Read it");
  await until(() => thread.text());
  expect(thread.text()).not.toBe("It holds a fence");
  reply.release();
  expect(await prompting).toBe("end_turn");
  expect([thread.text(), thread.text("agent_thought_chunk")]).toEqual(["It holds a fence", "Let me look"]);
  expect(thread.updates("user_message_chunk")).toEqual([]);

  const [script, ...nested] = thread.calls();
  expect(script).toMatchObject({ kind: "execute", status: "completed" });
  expect(script.content[0].content.text).toBe(`\`\`\`\`typescript\n${code}\n\`\`\`\``);
  expect(script.content[1].content.text).toContain("50 more reads");
  expect(nested).toHaveLength(100);
  expect(nested[0]).toMatchObject({
    title: "↳ read_file: a.txt",
    kind: "read",
    status: "completed",
    locations: [{ path: join(thread.cwd, "a.txt") }],
    _meta: { parentToolCallId: script.toolCallId },
  });
  const { sessions } = await editor.agent.request(session.list, { cwd: thread.cwd });
  expect(sessions).toMatchObject([{ sessionId: thread.sessionId, title: "Read it" }]);
});

test("takes linked and embedded files, and reads none that they mention", async () => {
  replies = [says("Seen")];
  const thread = await editor.open({ "private.txt": "not for the model" });
  const uri = (name: string) => pathToFileURL(join(thread.cwd, name)).href;
  await thread.prompt(
    "Compare",
    { type: "resource_link", name: "a b.ts", uri: uri("a b.ts") },
    { type: "resource", resource: { uri: uri("c.ts"), text: "unsaved, see @private.txt" } },
  );
  const sent = JSON.stringify(model.requests);
  expect(sent).toContain(`Compare ${thread.cwd}/a b.ts ${thread.cwd}/c.ts`);
  expect(sent).toContain("unsaved, see @private.txt");
  expect(sent).not.toContain("not for the model");
});

test("asks for permission: deny, once, then always", async () => {
  const run = (word: string) => `await shell({ command: "touch ${word}" }).catch(() => {});`;
  replies = [runs(["denied", "once", "always", "always"].map(run).join("\n")), says("Done")];
  editor.choices.push("reject_once", "allow_once", "allow_always");
  const thread = await editor.open();
  expect(await thread.prompt("Go")).toBe("end_turn");
  const [, ...nested] = thread.calls();
  expect(nested.map((call) => call.status)).toEqual(["failed", "completed", "completed", "completed"]);
  expect(editor.asked.map(({ toolCall }) => toolCall.toolCallId)).toEqual(
    nested.slice(0, 3).map((call) => call.toolCallId),
  );
  expect(editor.asked[0].options.map((option: any) => option.optionId)).toEqual([
    "allow_once",
    "allow_always",
    "allow_project",
    "reject_once",
  ]);
  expect(["denied", "once", "always"].map((name) => existsSync(join(thread.cwd, name)))).toEqual([false, true, true]);
});

test("a plan joins the request, and is allowed at once or struck out in words", async () => {
  const script = runs(["a", "b", "c"].map((path) => `await mkdir({ path: "${path}" }).catch(() => {});`).join("\n"));
  replies = [script, says("Done"), script, says("Done")];
  editor.planChoices.push("plan", "review");
  const made = ({ cwd }: { cwd: string }) => ["a", "b", "c"].filter((name) => existsSync(join(cwd, name)));
  const whole = await editor.open();
  await whole.prompt("Go");
  expect([made(whole), editor.asked.length, editor.asked[0].signal.aborted]).toEqual([["a", "b", "c"], 1, true]);
  expect(editor.plans[0].toolCall.title).toBe("Plan: 3 folders");

  const struck = await editor.open();
  await struck.prompt("Go");
  await struck.prompt("view");
  expect(struck.text()).toMatch(/plan except[^]*3\. mkdir: c[^]*Page 1 of 1/);
  expect(made(struck)).toEqual([]);
  await struck.prompt("plan except 2");
  expect([made(struck), struck.text().endsWith("Done")]).toEqual([["a", "c"], true]);
});

test("asks for a subagent's call, and a prompt meanwhile takes over the turn", async () => {
  replies = [runs('return await subagent({ prompt: "Note it" })'), runs(append("child")), says("Noted"), says("Done")];
  const thread = await editor.open();
  const first = thread.prompt("Delegate");
  await until(() => editor.asked[0]);
  editor.choices.push("allow_once");
  expect([await thread.prompt("And be brief"), await first]).toEqual(["end_turn", "end_turn"]);
  expect(linesOf(join(thread.cwd, "trail.txt"))).toEqual(["child"]);
  expect(thread.calls().map((call) => call.status)).toEqual(["completed", "completed", "completed"]);
  expect(thread.text()).toBe("Done");
  expect(JSON.stringify(model.requests.at(-1))).toContain("And be brief");
});

test("withdraws a permission that is given elsewhere", async () => {
  replies = [runs(append("ran")), says("Done")];
  const thread = await editor.open();
  const prompting = thread.prompt("Go");
  const { signal } = await until(() => editor.asked[0]);
  await stack.client.approve(thread.sessionId);
  expect(await prompting).toBe("end_turn");
  expect([signal.aborted, thread.text()]).toEqual([true, "Done"]);
});

test("cancels at once, during a reply and during a permission, and takes another prompt", async () => {
  const thread = await editor.open();
  const early = holds(says("Never finished"));
  replies = [early];
  const atOnce = thread.prompt("First");
  await thread.cancel();
  expect(await atOnce).toBe("cancelled");
  expect((await stack.client.show(thread.sessionId)).state).toBe("cancelled");

  const reply = holds(says("Never finished"));
  replies = [reply, runs(append("never")), says("Back")];
  for (const moment of [() => reply.reached, () => until(() => editor.asked[0])]) {
    const prompting = thread.prompt("Go");
    await moment();
    await thread.cancel();
    expect(await prompting).toBe("cancelled");
  }
  expect(thread.calls().map((call) => call.status)).toEqual(["failed", "failed"]);
  expect(await thread.prompt("Again")).toBe("end_turn");
  expect(thread.text()).toMatch(/Back$/);
  expect(linesOf(join(thread.cwd, "trail.txt"))).toEqual([]);
  for (const held of [early, reply]) held.release();
});

test("a script's question is answered by the next prompt", async () => {
  replies = [runs('return 2 * await ask_user({ question: "How many?", schema: { type: "integer" } })'), says("Noted")];
  const thread = await editor.open();
  expect(await thread.prompt("Ask me")).toBe("end_turn");
  expect(thread.text()).toContain("How many?");
  await expect(thread.prompt("plenty")).rejects.toThrow("does not fit");
  expect(await thread.prompt("21")).toBe("end_turn");
  expect(thread.calls()[0].content.at(-1).content.text).toContain("42");
  expect(thread.text()).toMatch(/Noted$/);
});

test("uses the editor's MCP servers, and keeps their secrets out of the store", async () => {
  const env = [{ name: "API_TOKEN", value: "editor-secret-value" }];
  replies = [runs('return await mcp.tools["get-sum"]({ a: 20, b: 22 })'), says("Summed")];
  editor.choices.push("allow_once");
  const thread = await editor.open({}, [{ name: "tools", ...officialServer("everything", "stdio"), env }]);
  await thread.prompt("Add");
  expect(thread.calls()[1]).toMatchObject({
    status: "completed",
    content: [{ content: { text: expect.stringContaining("42") } }],
  });
  const { store } = stack.client.backend;
  const { settings } = (await store.sessions.get(thread.sessionId))!.checkpoint;
  expect(JSON.stringify(await store.records.get(settings))).toMatch(/"API_TOKEN":"\$\{PERDURE_SECRET_/);
});

test("announces and runs slash commands", async () => {
  const thread = await editor.open({ "found.txt": "" });
  const { availableCommands } = await until(() => thread.updates("available_commands_update")[0]);
  expect(availableCommands.map(({ name }: any) => name)).toEqual(BUILT_IN_COMMANDS.map(({ name }) => name));
  await thread.prompt("/files");
  await thread.prompt("/nonsense");
  expect(thread.text()).toMatch(/found\.txt[^]*There is no command/);
  expect(model.requests).toEqual([]);

  replies = [says("Old reply"), says("New reply")];
  for (const line of ["Remember teal", "/clear", "Hello"]) expect(await thread.prompt(line)).toBe("end_turn");
  expect(thread.text()).toMatch(/Old reply[^]*fresh conversation[^]*New reply$/);
  expect(JSON.stringify(model.requests[1])).not.toContain("teal");
});

test("reports failures and refusals in the protocol's terms", async () => {
  replies = [fails(400, "Bad model"), { stop: "refusal" }];
  const thread = await editor.open();
  await expect(thread.prompt("Go")).rejects.toThrow("Bad model");
  expect(await thread.prompt("Again")).toBe("refusal");
  await expect(editor.load({ sessionId: "absent", cwd: thread.cwd })).rejects.toMatchObject({ code: -32002 });
  const missing = { cwd: join(thread.cwd, "missing"), mcpServers: [] };
  await expect(editor.agent.request(session.new, missing)).rejects.toThrow("is not a folder");
});

test("a turn outlives its editor: the next one loads the past, is asked again and sees the end", async () => {
  const first = await openEditor("--max-steps", "2");
  replies = [runs("return 1"), runs("return 2"), says("Earlier"), runs(append("ran")), says("Later")];
  const before = await first.open();
  expect(await before.prompt("One")).toBe("max_turn_requests");
  expect(await before.prompt("/resume")).toBe("end_turn");
  const unanswered = before.prompt("Two").catch(() => {});
  await until(() => first.asked[0]);
  first.child.stdin.end();
  expect(await once(first.child, "exit")).toEqual([0, null]);
  await unanswered;
  expect((await stack.client.show(before.sessionId)).state).toBe("waiting");

  editor.choices.push("allow_once");
  const thread = await editor.load(before);
  expect(thread.updates("user_message_chunk").map(({ content }) => content.text)).toEqual(["One", "Two"]);
  expect(thread.updates("agent_message_chunk")).toMatchObject([{ content: { text: "Earlier" } }]);
  await until(() => thread.text() === "EarlierLater");
  await until(async () => (await stack.client.show(thread.sessionId)).state === "completed");
  expect(thread.calls().map((call) => call.status)).toEqual(Array(4).fill("completed"));
  expect(readFileSync(join(thread.cwd, "trail.txt"), "utf8")).toBe("ran\n");

  // A turn that another front end adds is shown before the editor's next.
  replies = [says("Aside"), says("Last")];
  const { model: aside } = await stack.model(replies.splice(0, 1));
  await stack.cli(["send", thread.sessionId, "Three"], { env: aside.env });
  await thread.prompt("Four");
  expect([thread.text("user_message_chunk"), thread.text()]).toEqual(["OneTwoThree", "EarlierLaterAsideLast"]);

  const fork = await editor.load({ ...(await stack.client.fork(thread.sessionId, { turn: 2 })), cwd: thread.cwd });
  expect(fork.text("user_message_chunk")).toBe("OneTwo");
});
