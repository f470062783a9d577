// Arguments: jest's JSON report, jest's exit code, and how many other steps failed. Each of those is one failure.
import { readFileSync } from "node:fs";

const [reportPath, jestExitCode, failedSteps] = process.argv.slice(2);
const report = JSON.parse(readFileSync(reportPath, "utf8") || "{}");
const { numPassedTests = 0, numFailedTests = 0, numRuntimeErrorTestSuites = 0 } = report;
const failedTests = Math.max(numFailedTests + numRuntimeErrorTestSuites, jestExitCode === "0" ? 0 : 1);
const failed = failedTests + Number(failedSteps);
console.log(`${numPassedTests} passed, ${failed} failed`);
process.exitCode = failed === 0 ? 0 : 1;
