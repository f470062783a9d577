import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { parse } from "yaml";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { tempFolder } from "../support/basics.ts";

const passes = { report: { numPassedTests: 5 }, exitCode: 0 };
const fails = { report: { numPassedTests: 3, numFailedTests: 2 }, exitCode: 1 };
const doesNotLoad = { report: { numPassedTests: 3, numRuntimeErrorTestSuites: 1 }, exitCode: 1 };
const dies = { report: undefined, exitCode: 137 };

test.each([
  ["all is well", [passes, passes], 0, "10 passed, 0 failed\n", 0],
  ["tests fail in the first run", [fails, passes], 0, "8 passed, 2 failed\n", 1],
  ["a test file of the second run does not load", [passes, doesNotLoad], 0, "8 passed, 1 failed\n", 1],
  ["only the linter fails", [passes, passes], 1, "10 passed, 1 failed\n", 1],
  ["jest dies with no report", [fails, dies], 0, "3 passed, 3 failed\n", 1],
])("CI's last line when %s", (_title, runs, failedSteps, stdout, status) => {
  const outcomes = runs.flatMap(({ report, exitCode }) => [
    join(tempFolder(report ? { report: JSON.stringify(report) } : {}), "report"),
    String(exitCode),
  ]);
  const args = [join(PACKAGE_ROOT, ".ci/summary.js"), String(failedSteps), ...outcomes];
  expect(spawnSync(process.execPath, args, { encoding: "utf8" })).toMatchObject({ stdout, status });
});

test("the Compose file publishes its ports on loopback only", () => {
  const { services } = parse(readFileSync(join(PACKAGE_ROOT, "temporal-dev.yml"), "utf8"));
  const ports = Object.values<any>(services).flatMap((service) => service.ports ?? []);
  expect(ports.map((port) => port.split(":")[0])).toEqual(["127.0.0.1", "127.0.0.1", "127.0.0.1"]);
});
