import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { parse } from "yaml";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { tempFolder } from "../support/basics.ts";

test.each([
  ["all is well", { numPassedTests: 5 }, 0, 0, "5 passed, 0 failed\n", 0],
  ["tests fail", { numPassedTests: 3, numFailedTests: 2 }, 1, 0, "3 passed, 2 failed\n", 1],
  ["a test file does not load", { numPassedTests: 3, numRuntimeErrorTestSuites: 1 }, 1, 0, "3 passed, 1 failed\n", 1],
  ["only the linter fails", { numPassedTests: 5 }, 0, 1, "5 passed, 1 failed\n", 1],
  ["jest dies with no report", undefined, 137, 0, "0 passed, 1 failed\n", 1],
])("CI's last line when %s", (_title, report, jestExitCode, failedSteps, stdout, status) => {
  const path = join(tempFolder({ report: JSON.stringify(report) ?? "" }), "report");
  const args = [join(PACKAGE_ROOT, ".ci/summary.js"), path, String(jestExitCode), String(failedSteps)];
  expect(spawnSync(process.execPath, args, { encoding: "utf8" })).toMatchObject({ stdout, status });
});

test("the Compose file publishes its ports on loopback only", () => {
  const { services } = parse(readFileSync(join(PACKAGE_ROOT, "temporal-dev.yml"), "utf8"));
  const ports = Object.values<any>(services).flatMap((service) => service.ports ?? []);
  expect(ports.map((port) => port.split(":")[0])).toEqual(["127.0.0.1", "127.0.0.1", "127.0.0.1"]);
});
