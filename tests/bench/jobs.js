// Each contender runs in a process of its own, and is given jobs over IPC.
import { fork } from "node:child_process";
import { once } from "node:events";

export function serveJobs(jobs) {
  // `process.exit` can wait for ever for an isolate's thread.
  process.on("disconnect", () => process.kill(process.pid, "SIGKILL"));
  process.on("message", async ([name, ...args]) => process.send({ value: await jobs[name].apply(undefined, args) }));
  process.send("ready");
}

export async function startContender(file, { args = [], env = process.env } = {}) {
  const child = fork(new URL(file, import.meta.url), args, {
    env,
    execArgv: ["--no-node-snapshot", "--expose-gc"],
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  const died = once(child, "exit").then(([code]) => Promise.reject(new Error(`${file} exited with ${code}`)));
  died.catch(() => {});
  const reply = async () => (await Promise.race([once(child, "message"), died]))[0];
  await reply();
  return {
    pid: child.pid,
    async run(...job) {
      child.send(job);
      return (await reply()).value;
    },
    stop: () => (child.connected && child.disconnect(), died.catch(() => {})),
  };
}
