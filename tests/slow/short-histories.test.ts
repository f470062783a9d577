import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, test } from "@jest/globals";
import { choosePort, LOOPBACK } from "../../client/stack/ports.ts";
import { ensureTemporalCli } from "../../client/stack/temporal-cli.ts";
import { finalizers } from "../support/basics.ts";
import { useOwnStack } from "../support/harness.ts";

const port = await choosePort();
const args = [
  ["server", "start-dev", "--headless", "--ip", LOOPBACK, "--port", String(port)],
  ["--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=60"],
].flat();
const server = spawn(await ensureTemporalCli(process.env), args, { stdio: ["ignore", "pipe", "ignore"] });
await once(server.stdout, "data");
const stack = useOwnStack({ TEMPORAL_ADDRESS: `${LOOPBACK}:${port}` });
finalizers.push(() => server.kill("SIGKILL"));

test("a script goes on although the calls that it has open are enough to fill a history", async () => {
  const script = `
    await sql({ query: "CREATE TABLE t (n)" });
    await Promise.all(Array.from({ length: 150 }, (_, n) => sql({ query: "INSERT INTO t VALUES (?)", params: [n] })));
    return await sql({ query: "SELECT count(*) AS n, count(DISTINCT n) AS different FROM t" });`;
  expect((await stack.script(script)).value).toEqual([{ n: 150, different: 150 }]);
}, 40_000);
