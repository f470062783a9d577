// The crash campaign. See docs/guarantees.md.
import { randomInt } from "node:crypto";
import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { FREEZES, isKill, KILLS } from "./faults.js";
import { randomFrom } from "./random.js";
import { playRound } from "./round.js";

const USAGE = `npm run test:crash -- [options]
  --kills N      Play rounds until this many kills have hit (1000)
  --seed N       Decides the scripts and the faults (random)
  --round N      Play only this round
  --faults LIST  Play one round with these faults, such as worker:after-effect,sandbox,freeze:busy,full-disk
  --jobs N       Rounds at once (2)
  --claims off   Switch claims off, to see the campaign fail
  --tally FILE   Keep the counts in this file as JSON, as they grow`;

const OTHER_FAULTS = ["full-disk", "locked-store"];

function readOptions() {
  const names = ["kills", "seed", "round", "faults", "jobs", "claims", "tally"];
  try {
    const { values } = parseArgs({ options: Object.fromEntries(names.map((name) => [name, { type: "string" }])) });
    const number = (name, fallback) => {
      if (values[name] === undefined) return fallback;
      if (/^\d+$/.test(values[name])) return Number(values[name]);
      throw new Error(`--${name} takes a whole number.`);
    };
    const faults = values.faults?.split(",");
    const known = new Set([...KILLS, ...FREEZES, ...OTHER_FAULTS]);
    if (faults?.some((name) => !known.has(name))) throw new Error(`The faults are: ${[...known].join(", ")}.`);
    const numbers = { kills: number("kills", 1000), seed: number("seed", randomInt(1e6)), jobs: number("jobs", 2) };
    return { ...values, ...numbers, round: number("round", faults && 0), faults };
  } catch (error) {
    console.error(`${error.message}\n\n${USAGE}`);
    process.exit(2);
  }
}

/** Odd rounds freeze one of two workers on PostgreSQL. Even ones use SQLite, and every second of them fills its disk. */
function planOf(round, { seed, faults, claims = "on" }) {
  const random = randomFrom(seed, round);
  const extra = [[], FREEZES, Array(4).fill("full-disk"), FREEZES][round % 4];
  const chosen = faults ?? random.shuffle([...KILLS, "locked-store", "locked-store", ...extra]);
  const postgres = chosen.some((name) => FREEZES.includes(name));
  const workers = postgres || round % 8 === 4 ? 2 : 1;
  return { round, seed: [seed, round], faults: chosen, workers, sessionsAtOnce: 4, postgres, claims };
}

const options = readOptions();
const startedAt = Date.now();
/** Only audited rounds are in `kills` and `counts`. */
const totals = { seed: options.seed, seconds: 0, kills: 0, killsUnderWay: 0, counts: {}, findings: [] };

function save() {
  totals.seconds = Math.round((Date.now() - startedAt) / 1000);
  if (options.tally) writeFileSync(options.tally, JSON.stringify(totals, null, 2));
}

/** Gives the number of kills that count. */
async function playAndCount(round) {
  const counted = [];
  let kills = 0;
  const count = (group, name, by = 1) => counted.push({ group, name, by });
  const isAudited = await playRound(planOf(round, options), {
    count,
    hit(name) {
      if (!isKill(name)) return count("other faults", name);
      count("kills", name);
      kills++;
      totals.killsUnderWay++;
      save();
    },
    find(finding) {
      totals.findings.push(finding);
      console.log(`FOUND in round ${round} (${finding.kind}): ${finding.text}`);
      save();
    },
  });
  totals.killsUnderWay -= kills;
  if (!isAudited) return 0;
  for (const { group, name, by } of counted) {
    const counts = (totals.counts[group] ??= {});
    counts[name] = (counts[name] ?? 0) + by;
  }
  totals.kills += kills;
  save();
  console.log(`Round ${round} is over: ${totals.kills} kills and ${totals.findings.length} findings so far`);
  return kills;
}

let [next, underWay] = [0, 0];
async function playRounds() {
  while (totals.kills + underWay * KILLS.length < options.kills) {
    underWay++;
    const kills = await playAndCount(next++);
    underWay--;
    if (kills === 0) return;
  }
}

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));
console.log(`Seed ${options.seed}`);
if (options.round === undefined) await Promise.all(Array.from({ length: options.jobs }, playRounds));
else await playAndCount(options.round);

for (const [group, counts] of Object.entries(totals.counts)) {
  console.log(`\n${group}`);
  for (const name of Object.keys(counts).sort()) console.log(`  ${String(counts[name]).padStart(6)}  ${name}`);
}
console.log(`\n${totals.kills} kills in ${totals.seconds} s, with ${totals.findings.length} findings.`);
const same = ["faults", "claims"].flatMap((name) => (options[name] ? [` --${name} ${options[name]}`] : [])).join("");
for (const [round, folder] of new Map(totals.findings.map((finding) => [finding.round, finding.folder]))) {
  console.log(`Round ${round} left its logs in ${folder}. To run it again:`);
  console.log(`  npm run test:crash -- --seed ${options.seed} --round ${round}${same}`);
}
process.exit(totals.findings.length > 0 ? 1 : 0);
