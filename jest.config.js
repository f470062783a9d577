export default {
  roots: ["<rootDir>/tests"],
  testMatch: ["**/*.test.ts"],
  testPathIgnorePatterns: process.env.PERDURE_LIVE ? [] : ["/tests/live/"],
  extensionsToTreatAsEsm: [".ts"],
  transform: { "\\.ts$": ["@swc/jest", { jsc: { parser: { syntax: "typescript" }, target: "es2023" } }] },
  transformIgnorePatterns: ["/node_modules/", "/dist/"],
  testTimeout: 120_000,
};
