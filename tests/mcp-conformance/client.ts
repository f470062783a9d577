// The client that the suite runs: Perdure's own MCP source and login, with this file in the place of the user. It writes
// the settings that a scenario hands out, logs in when Perdure says to, and calls each tool.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import type { CallContext } from "../../activities/engine/tool.ts";
import { createMcpSource } from "../../activities/tools/mcp/index.ts";
import { logIn } from "../../client/config/mcp-login.ts";
import { resolveServer } from "../../core/host/mcp/resolve.ts";
import { settingsSchema } from "../../core/settings/index.ts";

const scenario = process.env.MCP_CONFORMANCE_SCENARIO ?? "";
const given = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const oauth = {
  grant: scenario.includes("client-credentials") ? "client_credentials" : null,
  client_metadata_url: scenario.includes("cimd") ? "https://conformance-test.local/client-metadata.json" : null,
  client_id: given.client_id,
  client_secret: given.client_secret,
  private_key: given.private_key_pem,
  id_token: given.idp_id_token,
  idp_token_url: given.idp_token_endpoint,
  idp_client_id: given.idp_client_id,
};
const settings = settingsSchema.parse({
  mcp_servers: { s: { url: process.argv.at(-1), oauth } },
});
const home = mkdtempSync(join(tmpdir(), "perdure-conformance-"));
const log = pino({ level: "silent" });
const session = { sessionId: "s", workspace: home, home, folder: home, settings, env: {}, rules: [], log };
const source = createMcpSource();

async function callEachTool() {
  const { tools, missing = [] } = await source.offer(session);
  if (missing[0]) throw new Error(missing[0].reason);
  const call = { ...session, signal: new AbortController().signal, claim: {}, ask: async () => ({}) };
  for (const tool of tools.filter(({ path }) => path[0] === "mcp")) {
    await tool.run(tool.path[2] === "add_numbers" ? { a: 1, b: 2 } : {}, call as unknown as CallContext);
  }
}

async function work(loginsLeft: number): Promise<void> {
  try {
    await callEachTool();
  } catch (error: any) {
    if (loginsLeft === 0 || !error.message.includes("perdure mcp login")) throw error;
    await logIn(resolveServer("s", settings.mcp_servers.s!, session), home, (page) => void fetch(page));
    await work(loginsLeft - 1);
  }
}

try {
  await work(2);
} finally {
  await source.close?.();
  rmSync(home, { recursive: true });
}
