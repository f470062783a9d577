import { expect, test } from "@jest/globals";
import { createHandler } from "../../client/http/index.ts";
import { runs, says } from "../../client/testing/index.ts";
import { tempFolder, until } from "../support/basics.ts";
import { useStack } from "../support/harness.ts";

const stack = useStack();
const waits = (sessionId: string) => until(async () => (await stack.client.show(sessionId)).awaitedEvents);

test("events come by command, library, HTTP and signal, and a key counts once across them", async () => {
  const workspace = tempFolder();
  const source = `const got = [...(input ?? []), await wait_for_event({ name: "paid" })];
    if (got.length < 4) await continue_with(got);
    return [got, await wait_for_event({ name: "paid", timeout: 0.05 })];`;
  const turn = await stack.client.startScript(source, { workspace });
  const id = turn.sessionId;
  await waits(id);
  expect((await stack.cli(["show", id])).stdout).toContain(`Waits for  paid (send one with: perdure emit ${id} NAME`);
  const command = await stack.cli(["emit", id, "paid", '{"id": 1234567890123456789}', "--key", "a", "--json"]);
  expect(command.json).toEqual({ sessionId: id, name: "paid", duplicate: false });
  await stack.client.emit(id, "paid", "library");

  const token = "a-token-that-is-long-enough-for-this-test";
  const handler = await createHandler(stack.client, { workspace, token });
  const post = async (body: object, headers = {}) => {
    const init = {
      method: "POST",
      body: JSON.stringify(body),
      headers: { authorization: `Bearer ${token}`, ...headers },
    };
    return handler(new Request(`http://localhost/sessions/${id}/emit`, init));
  };
  expect(await (await post({ name: "paid" }, { "idempotency-key": "a" })).json()).toMatchObject({ duplicate: true });
  expect((await post({ name: "paid", value: "x".repeat(2 ** 20) })).status).toBe(400);
  expect((await post({ name: "paid", value: "http" })).status).toBe(200);

  const workflow = (await stack.client.backend.temporal()).workflow.getHandle(id);
  for (const event of ["no event", { name: "paid", key: "a" }, { name: "paid", value: "signal" }])
    await workflow.signal("emit", event);
  expect((await turn.result()).value).toEqual([[{ id: "1234567890123456789" }, "library", "http", "signal"], null]);
  expect((await stack.events(id)).filter(({ level }) => level === "warning")).toMatchObject([
    { text: expect.stringContaining("one was dropped") },
  ]);
});

test("the model is told of the functions, and a subagent gets its session's event", async () => {
  const { model, client } = await stack.model([
    says("Hello"),
    runs('await subagent({ prompt: "Take the payment" })'),
    runs('await wait_for_event({ name: "paid" })'),
    says("Paid"),
    says("Done"),
  ]);
  const { sessionId } = await client.run("Say hello", { workspace: tempFolder() });
  const turn = await client.send(sessionId, "Ship the order when the payment's webhook comes");
  await waits((await until(async () => (await client.backend.store.sessions.subagentsOf(sessionId))[0])).id);
  await (await client.backend.temporal()).workflow.getHandle(sessionId).signal("emit", { name: "paid", value: 42 });
  expect((await turn.result()).text).toBe("Done");
  expect(model.requests[3].lastResult).toBe("42");
  expect(JSON.stringify(model.requests[0].body)).toMatch(/continue_with\(.*wait_for_event\(/);
});
