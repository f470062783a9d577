// Stand-ins for Node's official images, so that nothing is pulled: Debian from debootstrap, with the Node that runs this.
import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const BUILD_IMAGE = `localhost/perdure-test-node:${process.versions.node}`;
export const RUN_IMAGE = `${BUILD_IMAGE}-slim`;

/** Low limits and the host's network also work where podman itself runs in a container. */
export const CONFINED = ["--network=host", "--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024"];

export function podman(args, options = {}) {
  return execFileSync("podman", ["--runtime=runc", ...args], { stdio: "inherit", encoding: "utf8", ...options });
}

const exists = (image) => spawnSync("podman", ["image", "exists", image]).status === 0;

function importDebian(folder) {
  const root = join(folder, "root");
  execFileSync("debootstrap", ["--variant=minbase", "bookworm", root], { stdio: "inherit" });
  execFileSync("useradd", ["--root", root, "--create-home", "node"]);
  const prefix = join(realpathSync(process.execPath), "../..");
  for (const part of ["bin/node", "include/node", "lib/node_modules/npm"]) {
    cpSync(join(prefix, part), join(root, "usr/local", part), { recursive: true, verbatimSymlinks: true });
  }
  symlinkSync("../lib/node_modules/npm/bin/npm-cli.js", join(root, "usr/local/bin/npm"));
  // npm then trusts what this machine trusts, which matters behind a company's proxy.
  cpSync("/etc/ssl/certs/ca-certificates.crt", join(root, "etc/host-certificates.crt"));
  execFileSync("tar", ["-cf", join(folder, "root.tar"), "-C", root, "."]);
  const path = "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
  podman(["import", "--change", path, join(folder, "root.tar"), RUN_IMAGE]);
}

// Unoptimised, the native modules compile several times faster.
const COMPILERS = `FROM ${RUN_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends python3 make g++
ENV NODE_EXTRA_CA_CERTS=/etc/host-certificates.crt npm_config_nodedir=/usr/local CFLAGS=-O0 CXXFLAGS="-O0 -g0"`;

export function makeBaseImages() {
  const folder = mkdtempSync(join(tmpdir(), "perdure-image-"));
  try {
    if (!exists(RUN_IMAGE)) importDebian(folder);
    if (exists(BUILD_IMAGE)) return;
    const context = mkdtempSync(join(folder, "context-"));
    writeFileSync(join(context, "Dockerfile"), COMPILERS);
    podman(["build", ...CONFINED, "--pull-never", "--tag", BUILD_IMAGE, context]);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
