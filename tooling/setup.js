// Does whatever set-up is missing or stale. It prints to standard error only.
import { buildIfStale } from "./compile.js";
import { installIfStale } from "./install.js";
import { exitOnSetupError, SetupError } from "./step.js";

try {
  const [major, minor] = process.versions.node.split(".").map(Number);
  if (major < 20 || (major === 20 && minor < 3)) {
    throw new SetupError(`Perdure needs Node 20.3 or later, and this is ${process.version}. Install a newer Node.`);
  }
  await installIfStale();
  await buildIfStale();
} catch (error) {
  exitOnSetupError(error);
}
