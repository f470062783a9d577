// The counts of a campaign. In a file they outlast it, and the next campaign that names the file adds to them.
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";

export class Tally {
  /** Only audited rounds are in `kills`, `rounds` and `counts`. `rounds` lists them by seed. */
  totals = { seconds: 0, kills: 0, rounds: {}, counts: {}, findings: [] };
  #file;
  #startedAt = Date.now();

  constructor(file) {
    this.#file = file;
    if (file && existsSync(file)) this.totals = JSON.parse(readFileSync(file, "utf8"));
    this.#startedAt -= this.totals.seconds * 1000;
  }

  hasPlayed(seed, round) {
    return this.totals.rounds[seed]?.includes(round) ?? false;
  }

  addFinding(finding) {
    this.totals.findings.push(finding);
    this.save();
  }

  /** `counted` is a list of `{ group, name, by }`. */
  addRound(seed, round, counted) {
    const { totals } = this;
    (totals.rounds[seed] ??= []).push(round);
    for (const { group, name, by } of counted) {
      const counts = (totals.counts[group] ??= {});
      counts[name] = (counts[name] ?? 0) + by;
      if (group === "kills") totals.kills += by;
    }
    this.save();
  }

  save() {
    this.totals.seconds = Math.round((Date.now() - this.#startedAt) / 1000);
    if (!this.#file) return;
    writeFileSync(`${this.#file}.new`, JSON.stringify(this.totals, null, 2));
    renameSync(`${this.#file}.new`, this.#file);
  }

  print() {
    const { counts, kills, seconds, rounds, findings } = this.totals;
    for (const [group, named] of Object.entries(counts).sort(([a], [b]) => a.localeCompare(b))) {
      console.log(`\n${group}`);
      for (const name of Object.keys(named).sort()) console.log(`  ${String(named[name]).padStart(6)}  ${name}`);
    }
    const seeds = Object.keys(rounds).join(", ");
    console.log(`\n${kills} kills in ${seconds} s, with ${findings.length} findings. Seeds: ${seeds}`);
    for (const { round, folder, again } of new Map(findings.map((finding) => [finding.folder, finding])).values())
      console.log(`Round ${round} left its logs in ${folder}. To run it again:\n  ${again}`);
  }
}
