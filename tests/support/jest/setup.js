// Makes the folder for the homes that test files share. See `useStack` in ../harness.ts.
import { mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export default function setUp() {
  process.env.PERDURE_TEST_HOMES = realpathSync(mkdtempSync(join(tmpdir(), "perdure-homes-")));
}
