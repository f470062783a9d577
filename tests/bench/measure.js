import assert from "node:assert/strict";

export function summarize(samples) {
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return { median: (sorted[Math.floor(middle)] + sorted[Math.ceil(middle)]) / 2, low: sorted[0], high: sorted.at(-1) };
}

export async function time(work) {
  const since = performance.now();
  await work();
  return performance.now() - since;
}

/** Runs the contenders in turn, starting with another each round, so that a noisy machine hits all alike. In ms for each of `per`. */
export async function interleave(contenders, { rounds, per = 1, warmUp = 1 }) {
  const entries = Object.entries(contenders);
  const samples = Object.fromEntries(entries.map(([name]) => [name, []]));
  for (let round = 0; round < warmUp + rounds; round++) {
    for (let turn = 0; turn < entries.length; turn++) {
      const [name, work] = entries[(round + turn) % entries.length];
      const ms = await time(work);
      if (round >= warmUp) samples[name].push(ms / per);
    }
  }
  return Object.fromEntries(entries.map(([name]) => [name, summarize(samples[name])]));
}

const round = (value) => Number(value.toPrecision(3)).toLocaleString("en-US");

function show(figure, unit) {
  if (typeof figure === "number") return `${figure.toLocaleString("en-US")} ${unit}`;
  return `${round(figure.median)} ${unit} (${round(figure.low)}–${round(figure.high)})`;
}

/** One row of the table. `target` is the highest ratio that meets it. */
export function compare(work, ours, beside, theirs, target, unit = "ms") {
  const ratio = (ours.median ?? ours) / (theirs.median ?? theirs);
  assert(Number.isFinite(ratio), `${work} was not measured`);
  const verdict = target === undefined ? "none" : `≤${target}×, ${ratio <= target ? "met" : "**missed**"}`;
  console.log(
    `| ${work} | ${show(ours, unit)} | ${beside}: ${show(theirs, unit)} | ${ratio.toFixed(ratio < 0.1 ? 3 : 2)}× | ${verdict} |`,
  );
}

export function note(work, figure) {
  console.log(`| ${work} | ${figure} | | | |`);
}
