// `npm run test:image`: builds the Dockerfile, and has a worker in the image run scripts for a client outside it.
// It needs root on Debian, with podman, runc, debootstrap and postgresql. The first run compiles for some minutes.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "../../dist/client/index.js";
import { ensureStack, stopStack } from "../../dist/client/stack/index.js";
import { ROOT } from "../../tooling/files.js";
import { startPostgres } from "../support/postgres.js";
import { BUILD_IMAGE, CONFINED, makeBaseImages, podman, RUN_IMAGE } from "./base.js";

const IMAGE = "localhost/perdure-test-worker";
const SCRIPT = `await write_file({ path: "a.txt", content: "hi" });
  const { stdout } = await shell({ command: "id -un; cat a.txt", check: true });
  return [stdout, await sql({ query: "SELECT 1 AS n" })];`;

const outputOf = (args) => podman(args, { stdio: ["ignore", "pipe", "inherit"] }).trim();

async function checkWorker(wiring, home) {
  const variables = Object.entries(wiring).map(([name, value]) => `--env=${name}=${value}`);
  const container = outputOf(["run", "--detach", ...CONFINED, ...variables, IMAGE]);
  const perdure = await connect({ env: { ...wiring, PERDURE_HOME: home } });
  try {
    const options = { workspace: "/workspace", yes: true, signal: AbortSignal.timeout(300_000) };
    assert.deepEqual((await perdure.runScript(SCRIPT, options)).value, ["node\nhi", [{ n: 1 }]]);
    const python = await perdure.runScript('await read_file(path="a.txt")', { ...options, language: "python" });
    assert.equal(python.value, "hi");
    assert.equal(JSON.parse(outputOf(["exec", container, "perdure", "doctor", "--json"])).ok, true);
    podman(["exec", container, "test", "!", "-e", "/opt/perdure/node_modules/jest"]);
    podman(["stop", "--time=60", container]);
    assert.equal(outputOf(["wait", container]), "0", "SIGTERM did not drain the worker.");
  } finally {
    await perdure.close();
    podman(["logs", container]);
    podman(["rm", "--force", container]);
  }
}

makeBaseImages();
podman([
  "build",
  ...CONFINED,
  "--pull-never",
  "--layers",
  `--build-arg=BUILD_IMAGE=${BUILD_IMAGE}`,
  `--build-arg=RUN_IMAGE=${RUN_IMAGE}`,
  "--tag",
  IMAGE,
  ROOT,
]);

const folder = mkdtempSync(join(tmpdir(), "perdure-image-"));
const stackEnv = { PATH: process.env.PATH, HOME: process.env.HOME, PERDURE_HOME: join(folder, "stack") };
const postgres = await startPostgres();
try {
  const { temporalAddress } = await ensureStack(stackEnv);
  const wiring = { TEMPORAL_ADDRESS: temporalAddress, PERDURE_STORE: postgres.url, PERDURE_TASK_QUEUE: "image" };
  await checkWorker(wiring, join(folder, "client"));
  console.log(`Passed: the image on Node ${process.version}`);
} finally {
  await Promise.all([stopStack(stackEnv), postgres.stop()]);
  rmSync(folder, { recursive: true, force: true });
}
