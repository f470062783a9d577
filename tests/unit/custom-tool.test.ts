import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { expect, jest, test } from "@jest/globals";
import { customTool } from "../../activities/tools/extensions/custom-tool.ts";
import { createExtensionSource } from "../../activities/tools/extensions/index.ts";
import { tempFolder } from "../support/basics.ts";
import { createHost } from "../support/host.ts";
import { listen } from "../support/mcp/servers.ts";
import { releaseCall } from "../support/released-call.ts";
import { sessionContext } from "../support/tool-context.ts";

const post = (url: string, signal?: AbortSignal) =>
  fetch(url, { method: "POST", signal }).then((reply) => reply.text());

const run = jest.fn<() => Promise<unknown>>();
const host = await createHost([
  customTool({ name: "charge", description: "Charges", effects: ["write"], run }, "test"),
]);

/** The name of the error that a script gets from a tool that writes. */
async function failureOf(work: () => Promise<unknown>) {
  run.mockImplementation(work);
  const call = await releaseCall(host, "charge()");
  await call.attempt();
  return (await call.outcome()).error.name;
}

test.each([
  ["fetch", post],
  ["node:http", (url: string) => once(httpRequest(url, { method: "POST" }).end(), "response")],
  ["a wrapper", (url: string) => post(url).catch((cause) => Promise.reject(new Error("Billing failed", { cause })))],
])("a connection that drops under %s leaves the outcome unknown", async (_title, send) => {
  let requests = 0;
  const { origin } = await listen((request) => (requests++, request.socket.destroy()));
  expect([await failureOf(() => send(origin)), requests]).toEqual(["OutcomeUnknown", 1]);
});

test("so does an answer that breaks off, or that the tool stops waiting for", async () => {
  const cut = await listen((request, response) => response.write("{", () => request.socket.destroy()));
  expect(await failureOf(() => post(cut.origin))).toBe("OutcomeUnknown");
  const silent = await listen(() => {});
  expect(await failureOf(() => post(silent.origin, AbortSignal.timeout(50)))).toBe("OutcomeUnknown");
});

test("a refused connection and the tool's own error stay what they are", async () => {
  const { origin, stop } = await listen(() => {});
  stop();
  expect(await failureOf(() => post(origin))).toBe("TypeError");
  expect(await failureOf(() => Promise.reject(new RangeError("Too much")))).toBe("RangeError");
});

test("an extension that does not load blocks every call if it has a guard, and none otherwise", async () => {
  const home = tempFolder({
    "extensions/guard.ts": 'export function register(api) { api.on("before_tool", () => ({ block: "no" }) }',
    "extensions/other.ts": "export function register( {",
  });
  const { hooks = [], missing } = await createExtensionSource().offer(sessionContext({ home }));
  expect([missing?.length, hooks.map(({ name }) => name)]).toEqual([2, ["extension:guard"]]);
  expect(await hooks[0]!.guard!({} as any)).toContain("does not load");
});
