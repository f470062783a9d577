// A short slice of the crash campaign, which `npm run test:crash` runs in full.
import { spawn } from "node:child_process";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, expect, test } from "@jest/globals";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { tempFolder } from "../support/basics.ts";
import { postgresPrograms } from "../support/postgres.js";

const PATIENCE_MS = 900_000;
const running = new AbortController();
afterAll(() => running.abort());

async function campaign(faults: string[], ...flags: string[]) {
  const file = join(tempFolder(), "tally.json");
  const args = ["tests/crash/campaign.js", "--seed", "9", "--faults", faults.join(), "--tally", file, ...flags];
  const child = spawn(process.execPath, args, {
    cwd: PACKAGE_ROOT,
    signal: running.signal,
    stdio: ["ignore", "pipe", "inherit"],
  });
  const closed = new Promise((resolve, reject) => child.on("close", resolve).on("error", reject));
  const [code, output] = await Promise.all([closed, text(child.stdout)]);
  return { code, output, ...JSON.parse(readFileSync(file, "utf8")) };
}

async function expectPromisesKept(faults: string[], ...flags: string[]) {
  const { code, output, counts } = await campaign(faults, ...flags);
  expect(output).toContain("with 0 findings");
  expect(code).toBe(0);
  expect(Object.keys({ ...counts.kills, ...counts["other faults"] }).sort()).toEqual(faults.toSorted());
  expect(counts.work.effects).toBeGreaterThan(10);
  expect(counts.calls["that shared an activity"]).toBeGreaterThan(0);
}

// Each mostly waits for heartbeats to time out, so they run side by side.
test.concurrent(
  "the promises hold through kills of each kind of process, and a locked store",
  () =>
    expectPromisesKept([
      "sandbox",
      "sqlite",
      "supervisor",
      "client:busy",
      "worker:mid-effect+shared",
      "locked-store",
      "worker:mid-commit",
      "server",
    ]),
  PATIENCE_MS,
);

(postgresPrograms() ? test.concurrent : test.skip)(
  "a worker that thaws after another has taken over repeats and overwrites nothing",
  () => expectPromisesKept(["freeze:after-claim+shared"], "--round", "3"),
  PATIENCE_MS,
);

test.concurrent(
  "with safeguards switched off the campaign catches what they prevent, and says how to run it again",
  async () => {
    const flags = ["claims", "approvals", "secrets", "events"].flatMap((name) => [`--${name}`, "off"]);
    const { code, output, findings } = await campaign(["worker:mid-effect"], ...flags);
    for (const { folder } of findings) rmSync(folder, { recursive: true, force: true });
    expect(output).toMatch(/FOUND in round 0 \(repeated\).* had 2 effects/);
    expect(output).toMatch(/FOUND in round 0 \(unapproved\).* nobody had approved it/);
    expect(output).toMatch(/FOUND in round 0 \(user\).* acted with the-machines-own/);
    expect(output).toMatch(/FOUND in round 0 \(repeated\).*event-0 was taken/);
    expect(output).toContain(`npm run test:crash -- --seed 9 --round 0 --faults worker:mid-effect ${flags.join(" ")}`);
    expect(code).toBe(1);
  },
  PATIENCE_MS,
);
