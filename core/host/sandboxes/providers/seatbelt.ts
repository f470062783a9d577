import type { Access, Confinement } from "../contract.ts";

const service = (name: string): string => `(global-name "com.apple.${name}")`;

// What runtimes ask of the machine. Not all of `kern.`, where `kern.procargs2` gives other processes' environments.
const SYSCTL_PREFIXES = ["hw.", "machdep.cpu.", "kern.os"];
const SYSCTL_NAMES = [
  "kern.argmax",
  "kern.boottime",
  "kern.hostname",
  "kern.maxfiles",
  "kern.maxfilesperproc",
  "kern.maxproc",
  "kern.ngroups",
  "kern.secure_kernel",
  "kern.usrstack64",
  "kern.version",
  "sysctl.proc_cputype",
  "sysctl.proc_translated",
  "vm.loadavg",
];

// Later rules override earlier ones.
const BASE = [
  "(version 1)",
  "(deny default)",
  "(allow process-fork process-exec file-read* ipc-posix-sem ipc-posix-shm pseudo-tty)",
  ...SYSCTL_PREFIXES.map((prefix) => `(allow sysctl-read (sysctl-name-prefix "${prefix}"))`),
  ...SYSCTL_NAMES.map((name) => `(allow sysctl-read (sysctl-name "${name}"))`),
  // Reports differ on whether the default covers this.
  "(deny process-info*)",
  "(allow signal process-info* (target same-sandbox))",
  `(allow mach-lookup ${["system.opendirectoryd.libinfo", "system.logger", "logd"].map(service).join(" ")})`,
  '(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))',
];

const NETWORK = [
  "(allow system-socket)",
  '(allow sysctl-read (sysctl-name-prefix "net.routetable."))',
  '(allow network-bind network-inbound (local ip "*:*"))',
  '(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))',
  `(allow mach-lookup ${["trustd.agent", "SystemConfiguration.configd", "SystemConfiguration.DNSConfiguration"].map(service).join(" ")})`,
];

const RULES: Record<Access, (path: string) => string> = {
  writable: (path) => `(allow file-read-data file-write* (subpath ${path}))`,
  pinned: (path) => `(deny file-write-unlink (literal ${path}))`,
  "read-only": (path) => `(deny file-write* (subpath ${path}))`,
  hidden: (path) => `(deny file-read-data file-write* (subpath ${path}))`,
};

/** Arguments for `sandbox-exec`, up to the command. Paths go in as parameters, so none is ever read as a rule. */
export function seatbeltArguments({ places, temp, network }: Confinement): string[] {
  const all = [...places, { path: temp, access: "writable" } as const];
  const rules = all.map(({ access }, index) => RULES[access](`(param "PATH_${index}")`));
  const profile = [...BASE, ...(network ? NETWORK : []), ...rules].join("\n");
  const parameters = all.flatMap(({ path }, index) => ["-D", `PATH_${index}=${path}`]);
  return ["-p", profile, ...parameters, "/usr/bin/env", `TMPDIR=${temp}`];
}
