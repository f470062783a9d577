// Podman for tests, and the one image that they use: Debian's Python with pandas, matplotlib and Flask. Nothing is pulled.
import { execFile, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { join } from "node:path";
import { promisify } from "node:util";
import { readFileSync } from "node:fs";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";

const RECIPE = join(PACKAGE_ROOT, "tests/image/python.sh");

/** Add these to the environment of a turn that uses a container. */
export const CONTAINER_ENV = { CONTAINERS_CONF: join(PACKAGE_ROOT, "tests/image/containers.conf") };

export const IMAGE = `localhost/perdure-test-python:${createHash("sha256").update(readFileSync(RECIPE)).digest("hex").slice(0, 12)}`;

export const CONTAINER_SETTINGS = { sandbox: { enabled: true, provider: "container", image: IMAGE } } as const;

const env = { ...process.env, ...CONTAINER_ENV };
const has = (program: string) => spawnSync(program, ["--version"]).status === 0;

/** Why containers cannot be tested here, for `skipped`. */
export const NO_CONTAINERS = ["podman", "runc", "apt-get"].every(has) ? "" : "it needs podman, runc and apt-get";

export async function podman(...args: string[]) {
  return (await promisify(execFile)("podman", args, { env })).stdout.trim();
}

/** Makes the image unless podman has it. Give its `beforeAll` ten minutes. */
export async function ensureImage() {
  await promisify(execFile)("sh", [RECIPE, IMAGE], { env, maxBuffer: 2 ** 26 });
}
