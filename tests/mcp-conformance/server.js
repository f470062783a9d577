// `perdure serve` as the conformance suite needs it. The suite sends no token, and calls tools by names of its own, so a
// proxy adds the token and turns each such call into a script. Answers pass through untouched.
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { spawn } from "node:child_process";
import { startTestStack } from "../../dist/client/testing/index.js";
import { ROOT } from "../../tooling/files.js";

/** The others are about resources, prompts, logging, sampling and resumable streams, which it does not offer. */
export const SERVER_SCENARIOS = [
  "server-initialize",
  "ping",
  "tools-list",
  "tools-call-simple-text",
  "tools-call-image",
  "tools-call-error",
  "tools-call-with-progress",
  "tools-call-elicitation",
  "server-sse-multiple-streams",
  "dns-rebinding-protection",
];

const SCRIPTS = {
  test_simple_text: 'return "Some text.";',
  test_image_content: 'await view_image({ path: "dot.svg" });',
  test_error_handling: 'throw new Error("On purpose.");',
  test_tool_with_progress: "for (let step = 0; step < 6; step++) { console.log(step); await sleep(1000); }",
  test_elicitation: `const properties = { username: { type: "string" }, email: { type: "string" } };
    return await ask_user({ question: "Who are you?", schema: { type: "object", properties } });`,
};

function asScript(body) {
  const message = JSON.parse(body || "null");
  const code = message?.method === "tools/call" && SCRIPTS[message.params.name];
  if (!code) return body;
  return JSON.stringify({ ...message, params: { ...message.params, name: "execute_code", arguments: { code } } });
}

export async function startServer() {
  const stack = await startTestStack();
  const workspace = mkdtempSync(join(tmpdir(), "perdure-"));
  writeFileSync(join(workspace, "dot.svg"), '<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>');
  const serve = spawn(process.execPath, [join(ROOT, "dist/client/cli/main.js"), "serve", "--port", "0"], {
    cwd: workspace,
    env: { ...stack.env, PERDURE_TOKEN: "conformance" },
    stdio: ["ignore", "pipe", "ignore"],
  });
  const [line] = await once(createInterface({ input: serve.stdout }), "line");
  const { port } = new URL(line.split(" ").at(-1));

  const proxy = createServer(async (incoming, outgoing) => {
    const body = asScript(await text(incoming));
    const headers = {
      ...incoming.headers,
      authorization: "Bearer conformance",
      "content-length": Buffer.byteLength(body),
    };
    const passed = request(
      { host: "127.0.0.1", port, method: incoming.method, path: incoming.url, headers },
      (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    passed.on("error", () => outgoing.destroy()).end(body);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${proxy.address().port}/mcp`,
    async close() {
      proxy.close().closeAllConnections();
      serve.kill();
      await stack.close();
      rmSync(workspace, { recursive: true, force: true });
    },
  };
}
