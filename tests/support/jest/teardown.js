// Stops the stacks that test files shared.
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { stopStack } from "../../../dist/client/stack/index.js";

export default async function tearDown() {
  const homes = process.env.PERDURE_TEST_HOMES;
  await Promise.all(readdirSync(homes).map((home) => stopStack({ PERDURE_HOME: join(homes, home) })));
  rmSync(homes, { recursive: true, force: true, maxRetries: 3 });
}
