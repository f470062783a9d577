// Arguments: how many other steps failed, each of which is one failure, and then the JSON report and the exit code of
// each run of Jest.
import { existsSync, readFileSync } from "node:fs";

const [failedSteps, ...runs] = process.argv.slice(2);
let passed = 0;
let failed = Number(failedSteps);
while (runs.length > 0) {
  const [reportPath, exitCode] = runs.splice(0, 2);
  const report = existsSync(reportPath) ? JSON.parse(readFileSync(reportPath, "utf8")) : {};
  const { numPassedTests = 0, numFailedTests = 0, numRuntimeErrorTestSuites = 0 } = report;
  passed += numPassedTests;
  failed += Math.max(numFailedTests + numRuntimeErrorTestSuites, exitCode === "0" ? 0 : 1);
}
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed === 0 ? 0 : 1;
