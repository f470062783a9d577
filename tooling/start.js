// `npm start -- ARGS`. The CLI runs in this process, so its exit code, signals and terminal need no passing on.
import "./setup.js";
import { delimiter } from "node:path";
import { pathToFileURL } from "node:url";
import { BIN } from "./compile.js";

const ECHO_MS = 200;

/** A turn's commands inherit the environment, and must not take this checkout for their project. */
function undoNpmEnvironment({ env }) {
  if (env.INIT_CWD) process.chdir((env.PWD = env.INIT_CWD));
  // npm puts each ancestor's node_modules/.bin, and then its node-gyp folder, before the user's PATH.
  const folders = (env.PATH ?? "").split(delimiter);
  env.PATH = folders.slice(folders.findIndex((folder) => folder.endsWith("node-gyp-bin")) + 1).join(delimiter);
  const ofThisRun =
    /^(INIT_CWD|npm_(package_|lifecycle_|command|config_(local_prefix|prefix|loglevel|omit_lockfile)).*)$/;
  for (const name of Object.keys(env)) if (ofThisRun.test(name)) delete env[name];
}

/** One Ctrl-C arrives twice, from the terminal and again from npm, and would count as an impatient second one. */
function dropEchoedInterrupts() {
  const emit = process.emit;
  let last = -Infinity;
  process.emit = (event, ...args) => {
    if (event === "SIGINT") {
      if (performance.now() - last < ECHO_MS) return true;
      last = performance.now();
    }
    return emit.call(process, event, ...args);
  };
}

undoNpmEnvironment(process);
dropEchoedInterrupts();
process.argv[1] = BIN;
await import(pathToFileURL(BIN).href);
