import { availableParallelism } from "node:os";

// Only live tests leave this machine, and reading extra certificates can treble the start of every process.
if (!process.env.PERDURE_LIVE) delete process.env.NODE_EXTRA_CA_CERTS;

export default {
  roots: ["<rootDir>/tests"],
  testMatch: ["**/*.test.ts"],
  testPathIgnorePatterns: [
    process.env.PERDURE_LIVE ? [] : "/tests/live/",
    process.env.PERDURE_SLOW ? [] : "/tests/slow/",
    process.env.PERDURE_EXTENDED ? [] : "/tests/extended/",
    process.env.PERDURE_SCALE ? [] : "/tests/scale/",
  ].flat(),
  extensionsToTreatAsEsm: [".ts"],
  transform: { "\\.ts$": ["@swc/jest", { jsc: { parser: { syntax: "typescript" }, target: "es2023" } }] },
  transformIgnorePatterns: ["/node_modules/", "/dist/"],
  testEnvironment: "<rootDir>/tests/support/jest/environment.js",
  globalSetup: "<rootDir>/tests/support/jest/setup.js",
  globalTeardown: "<rootDir>/tests/support/jest/teardown.js",
  // Most tests wait on other processes, so even two cores have room for three files at once.
  maxWorkers: Math.max(3, Math.floor(availableParallelism() / 2)),
  workerIdleMemoryLimit: "1GB",
  testTimeout: 120_000,
};
