import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { CodeModeUtcpClient } from "@utcp/code-mode";
import { addFunctionToUtcpDirectCall } from "@utcp/direct-call";
import { serveJobs } from "../jobs.js";

const call = (name) => ({ call_template_type: "direct-call", callable_name: name });
const inputs = { type: "object", properties: { path: { type: "string" } }, required: ["path"] };
let root;
addFunctionToUtcpDirectCall("read", (path) => readFile(join(root, path), "utf8"));
addFunctionToUtcpDirectCall("manual", async () => ({
  utcp_version: "0.2.0",
  tools: [{ name: "read_file", description: "Read a file", inputs, tool_call_template: call("read") }],
}));
const client = await CodeModeUtcpClient.create();
await client.registerManual({ name: "files", ...call("manual") });

serveJobs({
  async read(folder, source) {
    root = folder;
    const { result, logs } = await client.callToolChain(source, 600_000);
    return result ?? logs;
  },
});
