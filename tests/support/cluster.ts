import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { builtFile } from "../../core/host/paths.ts";
import { finalizers, until } from "./basics.ts";

/** A `perdure worker` in the foreground, as systemd would run it. It is stopped after the test file at the latest. */
export async function startWorker(env: Record<string, string | undefined>, ...flags: string[]) {
  const child = spawn(process.execPath, [builtFile("client/cli/main.js"), "worker", "--port", "0", ...flags], {
    env,
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "exit").then(([code]) => code);
  const logs: any[] = [];
  createInterface({ input: child.stderr }).on("line", (line) =>
    logs.push(line.startsWith("{") ? JSON.parse(line) : { msg: line }),
  );
  const stop = () => (child.kill("SIGTERM"), exited);
  finalizers.unshift(stop);
  const { pid } = await until(() => {
    if (child.exitCode !== null) throw new Error(`The worker exited: ${logs.at(-1)?.msg}`);
    return logs.find((line) => line.msg === "The worker is polling");
  });
  const url = `http://127.0.0.1:${logs.find((line) => line.port).port}`;
  const metric = async (name: string) =>
    Number((await (await fetch(`${url}/metrics`)).text()).match(new RegExp(`^${name} (.*)`, "m"))![1]);
  return { pid, url, logs, exited, stop, metric };
}
