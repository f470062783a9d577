// A server that answers with the very text that it is given. As a program: node raw-server.js REPLIES_AS_JSON
import { createInterface } from "node:readline";

const inputSchema = { type: "object", properties: { id: { type: "integer" }, name: { type: "string" } } };
const USUAL = {
  initialize:
    '"result":{"protocolVersion":"2025-11-25","serverInfo":{"name":"raw","version":"1"},"capabilities":{"tools":{}}}',
  "tools/list": `"result":${JSON.stringify({ tools: [{ name: "t", inputSchema }] })}`,
};

/**
 * The answer to a request's text. `replies` has the fields after the id, by method or by `method cursor`. A call answers
 * with its argument `reply`, or else with its own text.
 */
export function rawAnswer(text, replies) {
  const { id, method, params } = JSON.parse(text);
  if (id === undefined) return undefined;
  const key = params?.cursor === undefined ? method : `${method} ${JSON.stringify(params.cursor)}`;
  const echo = `"result":${JSON.stringify({ content: [{ type: "text", text }] })}`;
  const fields = method === "tools/call" ? (params.arguments.reply ?? echo) : { ...USUAL, ...replies }[key];
  return `{"jsonrpc":"2.0","id":${id},${fields ?? '"error":{"code":-32601,"message":"Unknown"}'}}`;
}

if (process.argv[1]?.endsWith("raw-server.js")) {
  process.stdout.write("\ufeff");
  createInterface({ input: process.stdin }).on("line", (line) =>
    process.stdout.write(`${rawAnswer(line, JSON.parse(process.argv[2])) ?? ""}\r\n`),
  );
}
