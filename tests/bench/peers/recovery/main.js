// npm run bench:peers: runs one job on Perdure and on its peers, under kills and with a bug, and prints a Markdown table.
import { execFileSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Argument, InvalidArgumentError, Option, program } from "commander";
import { postgresPrograms } from "../../../support/postgres.js";
import { installPeers } from "../install.js";
import { openDbos } from "./dbos.js";
import { openEve } from "./eve.js";
import { ORDERS } from "./job.js";
import { chooseKills } from "./ledger.js";
import { openPerdure } from "./perdure.js";
import { openRestate } from "./restate.js";
import { runTrial } from "./trial.js";

const SYSTEMS = { perdure: openPerdure, dbos: openDbos, restate: openRestate, eve: openEve };

const wholeUpTo = (most) => (text) => {
  if (/^\d+$/.test(text) && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`Give a whole number up to ${most}.`);
};
program
  .name("npm run bench:peers --")
  .addArgument(new Argument("[systems...]", "default: all").choices(Object.keys(SYSTEMS)))
  .addOption(new Option("--only <scenario>", "run one scenario").choices(["kills", "bug"]))
  .option("--kills <count>", "how many kills", wholeUpTo(ORDERS.length), 12)
  .option("--seed <seed>", "chooses the orders at which they strike", "1")
  .option("--after-ms <ms>", "how long a request has waited when its kill strikes", wholeUpTo(10_000), 0)
  .parse();
const { only, kills: count, seed, afterMs } = program.opts();
const chosen = program.args.length > 0 ? program.args : Object.keys(SYSTEMS);
const scenarios = { kills: chooseKills({ seed, count, afterMs }), bug: [] };

function findNode24() {
  const node = process.env.PEERS_NODE24 || process.execPath;
  const [version, path] = JSON.parse(execFileSync(node, ["-p", "JSON.stringify([process.version, process.execPath])"]));
  return Number.parseInt(version.slice(1)) >= 24 ? path : undefined;
}

const node24 = findNode24();
const lacks = {
  dbos: !postgresPrograms() && "it needs PostgreSQL, and `initdb` is not on PATH",
  eve: !node24 && "it needs Node 24. Set PEERS_NODE24 to such a `node` program",
};

function endOf({ failure, leftByFailure, failedTurns }) {
  if (failure) return `Failed with ${leftByFailure} not made: ${failure.split("\n")[0]}`;
  return failedTurns ? `Completed, after ${failedTurns} failed turns` : "Completed";
}

function printRow(name, result) {
  const { kills, once, repeated, lost, uncertain, uncertainUnpaid } = result;
  const doubts = uncertain ? `${uncertain} (${uncertainUnpaid})` : 0;
  console.log(`| ${[name, kills, once, repeated, lost, doubts, endOf(result)].join(" | ")} |`);
}

installPeers();
const folder = realpathSync(mkdtempSync(join(tmpdir(), "perdure-peers-")));
// No key or setting of the user's reaches a system.
const env = { PATH: process.env.PATH, HOME: folder };
const interrupted = new AbortController();
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => interrupted.abort(new Error("Interrupted.")));

console.log("| System | Kills | Made once | Repeated | Lost | Uncertain (not made) | End |\n" + "|---".repeat(7) + "|");
try {
  for (const name of chosen) {
    if (lacks[name]) {
      console.log(`| ${name} | | | | | | Skipped: ${lacks[name]}. |`);
      continue;
    }
    const system = await SYSTEMS[name]({ folder, env, node24 });
    try {
      for (const scenario of only ? [only] : Object.keys(scenarios)) {
        for (const [label, way] of Object.entries(system[scenario])) {
          const result = await runTrial(way, { kills: scenarios[scenario], env, signal: interrupted.signal });
          printRow(label, result);
          if (name === "perdure" && result.repeated + result.lost > 0) process.exitCode = 1;
        }
      }
    } finally {
      await system.close();
    }
  }
} finally {
  rmSync(folder, { recursive: true, force: true });
}
