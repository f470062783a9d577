import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import sharp from "sharp";
import { breaks, calls, fails, runs, says, thinks } from "../../client/testing/index.ts";
import { tempFolder } from "../support/basics.ts";
import { useStack } from "../support/harness.ts";

const stack = useStack();
const refusals = (model) => model.requests.flatMap((request) => request.refused ?? []);
const eventsOf = async (sessionId, type) => (await stack.events(sessionId)).filter((event) => event.type === type);

test("429 and 529 are retried, each once, after the wait that the provider asked for", async () => {
  const { model } = await stack.model([
    fails(429, "Slow down", { "retry-after": "1" }),
    fails(529, "Overloaded", { "retry-after-ms": "50" }),
    says("Through"),
  ]);
  const run = await stack.cli(["start-session", "--id", "retried", "Go"], { env: model.env });
  expect([run.code, model.requests.length]).toEqual([0, 3]);
  expect(run.stdout).toContain("Through");
  expect(run.stderr).toMatch(/Slow down[^]*Overloaded/);
  const [first, second] = await eventsOf("retried", "retry");
  expect(first.nextAttemptAt - first.at).toBeGreaterThan(900);
  expect(second.at).toBeGreaterThanOrEqual(first.nextAttemptAt - 100);
});

test("a 400 is tried once, and the session takes the next prompt", async () => {
  const { model } = await stack.model([fails(400, "Not like that"), says("Better")]);
  const failed = await stack.cli(["start-session", "--json", "Go"], { env: model.env });
  expect([failed.code, failed.json.state, model.requests.length]).toEqual([1, "failed", 1]);
  expect(failed.json.error.message).toContain("Not like that");
  const next = await stack.cli(["send", failed.json.sessionId, "--json", "Again"], { env: model.env });
  expect([next.code, next.json.text]).toEqual([0, "Better"]);
});

test("after a bad key, plain resume retries the same step", async () => {
  const { model } = await stack.model([says("Welcome")]);
  const failed = await stack.cli(["start-session", "--json", "Go"], {
    env: { ...model.env, ANTHROPIC_API_KEY: "sk-wrong-key" },
  });
  expect([failed.code, failed.json.error.message]).toEqual([1, expect.stringContaining("ANTHROPIC_API_KEY")]);
  const resumed = await stack.cli(["resume", failed.json.sessionId, "--json"], { env: model.env });
  expect([resumed.code, resumed.json.text]).toEqual([0, "Welcome"]);
  expect(model.requests.map((request) => request.parts)).toEqual([model.requests[1].parts, model.requests[0].parts]);
});

test.each([
  ["anthropic", "claude-opus-5-6"],
  ["openai", "gpt-6.2-sol"],
  ["openai-chat", "some-model"],
  ["ollama", "qwen3"],
])("%s runs no call that is broken off or malformed", async (provider, name) => {
  const write = (path) => runs(`await write_file({ path: "${path}", content: "" }); return "wrote ${path}";`);
  const { model } = await stack.model([
    breaks(write("broken")),
    calls("read_file", "{oops"),
    thinks("Now", write("whole")),
    says("Done"),
  ]);
  const cwd = tempFolder();
  const run = await stack.cli(["start-session", "--provider", provider, "--model", name, "--yes", "--json", "Go"], {
    env: model.env,
    cwd,
  });
  expect([run.json.text, run.json.usage.steps]).toEqual(["Done", 3]);
  expect(["broken", "whole"].filter((path) => existsSync(join(cwd, path)))).toEqual(["whole"]);
  expect(model.requests.map((request) => request.lastResult)).toEqual([
    undefined,
    undefined,
    expect.stringContaining("did not run"),
    expect.stringContaining("wrote whole"),
  ]);
});

test("a session switches model between turns, and keeps its image", async () => {
  const { model } = await stack.model((request) =>
    thinks(`by ${request.model}`, request.lastResult ? says("Done") : runs("return 1")),
  );
  const photo = await sharp({ create: { width: 3000, height: 30, channels: 3, background: "red" } })
    .tiff()
    .toBuffer();
  const options = { env: model.env, cwd: tempFolder({ "my photo.png": photo }) };
  const codes = [(await stack.cli(["start-session", "--id", "moving", "What is @my photo.png?"], options)).code];
  for (const flags of [["--model", "gpt-6.2-sol"], [], ["--model", "claude-opus-5-6"]]) {
    codes.push((await stack.cli(["send", "moving", ...flags, "And now?"], options)).code);
  }
  expect([codes, refusals(model)]).toEqual([[0, 0, 0, 0], []]);
  expect(model.requests.filter((request) => !request.lastResult).map((request) => request.api)).toEqual([
    "anthropic",
    "openai",
    "openai",
    "anthropic",
  ]);
  const { parts } = model.requests.at(-1);
  expect(parts.filter((part) => part.type === "thinking").map((part) => part.text)).toEqual(
    Array(3).fill("by claude-opus-5-6"),
  );
  expect(model.requests.map((request) => request.parts[0].mediaType)).toEqual(Array(8).fill("image/png"));
});

test("video, a broken image, a missing key and a cost limit with no price are refused before any request", async () => {
  const { model } = await stack.model([]);
  const cwd = tempFolder({ "clip.mp4": "", "cut.png": "\x89PNG" });
  for (const [args, env, reason] of [
    [["@clip.mp4"], model.env, "video is not supported"],
    [["@cut.png"], model.env, "not a readable image"],
    [["--provider", "anthropic", "Go"], { ANTHROPIC_BASE_URL: model.url }, "Set ANTHROPIC_API_KEY"],
    [["--model", "claude-house", "--max-cost", "1", "Go"], model.env, '"prices"'],
  ]) {
    const run = await stack.cli(["start-session", ...args], { env, cwd });
    expect([run.code, run.stderr]).toEqual([2, expect.stringContaining(reason)]);
  }
  expect(model.requests).toEqual([]);
});
