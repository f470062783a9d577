import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { expect, test } from "@jest/globals";
import { startTestStack } from "../../client/testing/index.ts";
import { identify, isAlive } from "../../core/host/processes/identity.ts";
import { userProject } from "../install/project.ts";
import { finalizers, until } from "../support/basics.ts";
import { cleanEnv } from "../support/harness.ts";

test("a test that is killed leaves no process and no file", async () => {
  const cwd = userProject({
    "main.cjs": `
      const { connect, openInstallation } = require("perdure");
      const { startTestStack } = require("perdure/testing");
      (async () => {
        const stack = await startTestStack();
        const program = stack.spawn("sleep", ["600"], { detached: true });
        const script = 'return (await shell({ command: "sleep 600 >/dev/null 2>&1 & echo $!" })).stdout';
        const { value } = await (await connect({ env: stack.env })).runScript(script, { yes: true });
        const { keeperPid, serverPid, workerPid, home } = await (await openInstallation({ env: stack.env })).status();
        console.log(JSON.stringify({ home, pids: [keeperPid, serverPid, workerPid, program.pid, Number(value)] }));
      })();`,
  });
  const env = cleanEnv({ PERDURE_STORE: "postgres://127.0.0.1:1/of-another-set-up" });
  const child = spawn(process.execPath, ["main.cjs"], { cwd, env, stdio: ["ignore", "pipe", "inherit"] });
  finalizers.push(() => child.kill("SIGKILL"));
  const [line] = await once(createInterface({ input: child.stdout }), "line");
  const { home, pids } = JSON.parse(line);
  const processes = pids.map(identify);
  expect(processes.filter(Boolean)).toHaveLength(5);

  child.kill("SIGKILL");
  await until(() => !existsSync(dirname(home)));
  expect(processes.filter(isAlive)).toEqual([]);
});

test("a stack that cannot start says why", async () => {
  await expect(startTestStack({ env: { TEMPORAL_ADDRESS: "127.0.0.1:1" } })).rejects.toThrow(
    /did not start. Nothing answers at TEMPORAL_ADDRESS/,
  );
});
