// Usage: node stdio.js NOTES_FILE [modern | silent | broken | noisy | stubborn | quiet | single | tools=FILE]
import { spawn } from "node:child_process";
import { appendFileSync, mkdirSync, readFileSync, rmdirSync } from "node:fs";
import { createInterface } from "node:readline";
import { plainServer } from "./plain-server.js";

const [notes, mode = ""] = process.argv.slice(2);
const note = (line) => appendFileSync(notes, `${line}\n`);
note(`start ${process.pid}`);

if (mode === "broken") {
  console.error(`Error: the key ${process.env.API_KEY} was revoked`);
  process.exit(3);
}
if (mode === "single") {
  mkdirSync(`${notes}.lock`);
  process.on("exit", () => rmdirSync(`${notes}.lock`));
}
if (mode === "stubborn") {
  const ignoreEverything = "process.on('SIGTERM', () => {}); setInterval(() => {}, 1000)";
  note(`start ${spawn(process.execPath, ["-e", ignoreEverything]).pid}`);
  process.on("SIGTERM", () => {});
}
if (mode === "modern") {
  const { serveStdio } = await import("@modelcontextprotocol/server/stdio");
  const { modernServer } = await import("./modern-server.js");
  serveStdio(() => modernServer(note), { legacy: "reject" });
} else {
  const tools = mode.startsWith("tools=") ? JSON.parse(readFileSync(mode.slice(6), "utf8")).tools : undefined;
  const handle = plainServer({ note, crash: () => process.exit(7), tools, announces: mode !== "quiet" });
  const send = (message) => {
    if (mode === "noisy") console.log('Listening…\n\n{"level":"info"}\n42\n{"broken":');
    console.log(JSON.stringify(message));
  };
  createInterface({ input: process.stdin }).on("line", (line) => mode === "silent" || handle(JSON.parse(line), send));
}
