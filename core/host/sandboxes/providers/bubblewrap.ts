import { realPath } from "../../files/real-path.ts";
import type { Confinement, Place } from "../contract.ts";

/** Arguments for `bwrap`, up to the command. */
export function bubblewrapArguments({ places, temp, network }: Confinement, cwd: string): string[] {
  const resolver = realPath("/etc/resolv.conf");
  return [
    ["--unshare-all", ...(network ? ["--share-net"] : [])],
    // Started by root, a command could otherwise undo the mounts.
    ["--cap-drop", "ALL"],
    ["--ro-bind", "/", "/"],
    ["--dev", "/dev"],
    ["--proc", "/proc"],
    ["--ro-bind-try", "/proc/sys", "/proc/sys"],
    // A read-only mount still lets a socket connect, and these two folders hold the host's: Docker, D-Bus, ssh-agent.
    ["--bind", temp, "/tmp"],
    ["--tmpfs", "/run"],
    ...["/run/current-system", ...(resolver.startsWith("/run/") ? [resolver] : [])].map((path) => [
      "--ro-bind-try",
      path,
      path,
    ]),
    ...places.map(mount),
    // Last, because a workspace may have to be mounted inside a hidden folder.
    ...places.flatMap(({ path, access, isFolder }) => (access === "hidden" && isFolder ? ["--remount-ro", path] : [])),
    ["--remount-ro", "/run"],
    ["--setenv", "TMPDIR", "/tmp"],
    ["--chdir", cwd],
    "--",
  ].flat();
}

function mount({ path, access, isFolder }: Place): string[] {
  if (access === "hidden") return isFolder ? ["--tmpfs", path] : ["--ro-bind", "/dev/null", path];
  return [access === "read-only" ? "--ro-bind" : "--bind", path, path];
}
