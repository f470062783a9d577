// Follows a turn as it happens, and approves only the commands that it knows.
// Run it with: npx tsx examples/library.ts "Run the tests"
import { connect } from "perdure";

const perdure = await connect();
const prompt = process.argv[2] ?? "What is in this folder?";
const turn = await perdure.start(prompt, { signal: AbortSignal.timeout(600_000) });

turn.on("delta", ({ channel, text }) => channel === "text" && process.stdout.write(text));
turn.on("tool_result", ({ summary, durationMs }) => console.error(`${summary} (${durationMs} ms)`));

let result = await turn.result();
while (result.state === "waiting") {
  for (const request of result.pending) {
    const isKnown = request.kind === "approval" && request.preview === "npm test";
    if (isKnown) await perdure.approve(turn.sessionId, { request: request.id });
    else await perdure.deny(turn.sessionId, { request: request.id, reason: "only npm test may run" });
  }
  result = await turn.result();
}
console.log(`\n${result.state} after ${result.usage.steps} model calls`);
await perdure.close();
