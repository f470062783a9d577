// A stdio MCP server that lists the tools in a JSON file. Each answers with its own name and arguments.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const results = {
  initialize: () => ({
    protocolVersion: "2025-11-25",
    serverInfo: { name: "catalogue", version: "1" },
    capabilities: { tools: {} },
  }),
  "tools/list": () => ({ tools: JSON.parse(readFileSync(process.argv[2], "utf8")) }),
  "tools/call": ({ name, arguments: args }) => ({ content: [], structuredContent: { name, args } }),
};
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const reply = results[method]
    ? { result: results[method](params) }
    : { error: { code: -32601, message: "No such method" } };
  if (id !== undefined) process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id, ...reply })}\n`);
}
