// The crash campaign. See docs/guarantees.md.
import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { FAULTS, faultsOfRound, KILLS_IN_A_ROUND, parseFault } from "./faults.js";
import { randomFrom } from "./random.js";
import { playRound } from "./round.js";
import { Tally } from "./tally.js";

const USAGE = `npm run test:crash -- [options]
  --kills N      Play rounds until this many kills have hit (1000)
  --seed N       Decides the scripts and the faults (random)
  --round N      Play only this round
  --faults LIST  Play one round with these faults, such as worker:after-effect+shared,sandbox,freeze:busy,full-disk
  --jobs N       Rounds at once (3)
  --tally FILE   Keep the counts in this file as JSON. If it is there, add to it, and skip the rounds that it has.
  --claims off   Switch claims off, to see the campaign fail. So do --approvals, --secrets, --events and --homes.`;

const SAFEGUARDS = ["claims", "approvals", "secrets", "events", "homes"];

function readOptions() {
  const names = ["kills", "seed", "round", "faults", "jobs", "tally", ...SAFEGUARDS];
  try {
    const { values } = parseArgs({ options: Object.fromEntries(names.map((name) => [name, { type: "string" }])) });
    const number = (name, fallback) => {
      if (values[name] === undefined) return fallback;
      if (/^\d+$/.test(values[name])) return Number(values[name]);
      throw new Error(`--${name} takes a whole number.`);
    };
    const faults = values.faults?.split(",");
    if (faults?.some((name) => !FAULTS.includes(name))) throw new Error(`The faults are: ${FAULTS.join(", ")}.`);
    const switchedOff = SAFEGUARDS.filter((name) => values[name] !== undefined);
    for (const name of switchedOff) if (values[name] !== "off") throw new Error(`--${name} takes only "off".`);
    const numbers = { kills: number("kills", 1000), seed: number("seed", randomInt(1e6)), jobs: number("jobs", 3) };
    return { ...values, ...numbers, round: number("round", faults && 0), faults, switchedOff };
  } catch (error) {
    console.error(`${error.message}\n\n${USAGE}`);
    process.exit(2);
  }
}

/**
 * Odd rounds freeze one of two workers on PostgreSQL, and in every second of them each worker has a home of its own. Even
 * ones use SQLite, and every second of them fills its disk. In two rounds of three, calls share activities almost at once.
 */
function planOf(round, { seed, faults, switchedOff }) {
  const callsBeforeSharing = [0, 2, undefined][round % 3];
  const kind = { freezes: round % 2 === 1, fullDisk: round % 4 === 2, sharesEarly: callsBeforeSharing !== undefined };
  const chosen = faults ?? randomFrom(seed, round).shuffle(faultsOfRound(round, kind));
  const postgres = kind.freezes || chosen.some((name) => parseFault(name).target === "freeze");
  return {
    seed: [seed, round],
    faults: chosen,
    workers: postgres || round % 8 === 4 ? 2 : 1,
    postgres,
    separateHomes: round % 4 === 3,
    callsBeforeSharing,
    sessionsAtOnce: 4,
    switchedOff,
  };
}

const options = readOptions();
const { seed } = options;
const tally = new Tally(options.tally);

/** False if the round broke off, or no kill of it hit. */
async function playAndCount(round) {
  const same = ["faults", ...SAFEGUARDS].flatMap((name) => (options[name] ? [`--${name} ${options[name]}`] : []));
  const again = [`npm run test:crash -- --seed ${seed} --round ${round}`, ...same].join(" ");
  const counted = [];
  const isAudited = await playRound(planOf(round, options), {
    count: (group, name, by = 1) => counted.push({ group, name, by }),
    find(finding) {
      console.log(`FOUND in round ${round} (${finding.kind}): ${finding.text}`);
      tally.addFinding({ ...finding, round, again });
    },
  });
  if (!isAudited) return false;
  tally.addRound(seed, round, counted);
  const { kills, findings, seconds } = tally.totals;
  console.log(`Round ${round} is over: ${kills} kills and ${findings.length} findings in ${seconds} s so far`);
  return counted.some(({ group }) => group === "kills");
}

let [next, underWay] = [0, 0];
async function playRounds() {
  while (tally.totals.kills + underWay * KILLS_IN_A_ROUND < options.kills) {
    while (tally.hasPlayed(seed, next)) next++;
    underWay++;
    const hasKilled = await playAndCount(next++);
    underWay--;
    if (!hasKilled) return;
  }
}

function end(code) {
  tally.save();
  tally.print();
  process.exit(code);
}

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => end(130));
console.log(`Seed ${seed}`);
if (options.round === undefined) await Promise.all(Array.from({ length: options.jobs }, playRounds));
else await playAndCount(options.round);
end(tally.totals.findings.length > 0 ? 1 : 0);
