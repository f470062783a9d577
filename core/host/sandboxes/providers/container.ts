// Docker or Podman, through the commands that they have in common.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { UnavailableError, UsageError } from "../../../errors.ts";
import { isInside } from "../../../policy/globs.ts";
import type { SandboxSettings } from "../../../settings/processes.ts";
import { oneLine } from "../../../text.ts";
import { isSystemVariable, pickVariables } from "../../environment/variables.ts";
import { type Environment, makePrivateFolder } from "../../paths.ts";
import { findProgram } from "../../processes/programs.ts";
import { readRecord, writeRecord } from "../../processes/records.ts";
import { sha256 } from "../../sha256.ts";
import type { HeldScript, MountedGuest, Needs, Place, SandboxProvider, SandboxRecord } from "../contract.ts";
import { surveyGuest, USED_MARK } from "../guest/commands.ts";
import { connectThrough, DEFAULT_MEMORY_MB, untilIdle } from "../shell.ts";

/** Kept with the sandbox, since whoever asks about it later may have other variables, or none. */
type Engine = { program: string; env: Environment };

/** What the container was last started with. */
type Applied = { settings: string; mounts: string[] };

const ENGINES = ["podman", "docker"];
const ENGINE_VARIABLE = /^(DOCKER_|CONTAINERS?_|PODMAN_|REGISTRY_AUTH_FILE$|DBUS_SESSION_BUS_ADDRESS$|SSH_AUTH_SOCK$)/;
/** The first process is the only one that an idle container has. */
const HAS_PROCESSES = "set -- /proc/[0-9]*; [ $# -gt 1 ]";

const digest = (value: unknown): string => sha256(JSON.stringify(value)).slice(0, 16);
const imageOf = (id: string): string => `localhost/${id}`;

function findEngines(names: string[], env: Environment): Engine[] {
  const kept = pickVariables(env, (name) => isSystemVariable(name) || ENGINE_VARIABLE.test(name));
  return names.flatMap((name) => findProgram(name, env) ?? []).map((program) => ({ program, env: kept }));
}

function chooseEngine({ engine }: SandboxSettings, env: Environment): Engine {
  const names = engine ? [engine] : ENGINES;
  const [found] = findEngines(names, env);
  if (found) return found;
  throw new UsageError(`A container sandbox needs ${names.join(" or ")} on PATH. Install it, or use another provider.`);
}

function run({ program, env }: Engine, ...args: string[]): Promise<string> {
  return new Promise((succeed, reject) => {
    execFile(program, args, { env, cwd: "/", maxBuffer: 2 ** 26 }, (error, stdout, stderr) => {
      if (!error) return succeed(stdout);
      const said = oneLine((stderr.trim() || error.message).split("\n").slice(-2).join(" "), 500);
      reject(new UnavailableError(`"${basename(program)} ${args[0]}" failed: ${said}`));
    });
  });
}

/** Undefined if the engine says that there is no such thing. */
function unlessUnknown(result: Promise<string>): Promise<string | undefined> {
  return result.catch((error: Error) =>
    /no such|not known|failed to find/i.test(error.message) && !/connect|socket/i.test(error.message)
      ? undefined
      : Promise.reject(error),
  );
}

async function remove(engine: Engine, id: string): Promise<void> {
  // Podman would wait ten seconds for a gentle stop.
  await run(engine, "kill", id).catch(() => {});
  await unlessUnknown(run(engine, "rm", "--force", "--volumes", id));
}

async function destroy(engine: Engine, id: string): Promise<void> {
  await remove(engine, id);
  await unlessUnknown(run(engine, "rmi", imageOf(id)));
  const volumes = (await run(engine, "volume", "ls", "--quiet", `--filter=name=${id}`)).split("\n");
  for (const name of volumes.filter((each) => each.startsWith(`${id}-`)))
    await unlessUnknown(run(engine, "volume", "rm", name));
}

/** Files in the workspace must belong to whoever runs Perdure. Where the engine maps root to them, root can install packages. */
async function userOptions(engine: Engine): Promise<string[]> {
  const [uid, gid] = [process.getuid?.(), process.getgid?.()];
  const isMapped =
    uid === 0 ||
    process.platform !== "linux" ||
    basename(engine.program) === "podman" ||
    /rootless/.test(await run(engine, "info"));
  return isMapped ? ["--user=0:0"] : [`--user=${uid}:${gid}`, "--env=HOME=/var/tmp"];
}

function limitOptions(settings: SandboxSettings): string[] {
  const { network, memory_mb = DEFAULT_MEMORY_MB, cpus, processes, disk_mb } = settings;
  return [
    ...(network ? [] : ["--network=none"]),
    `--memory=${memory_mb}m`,
    `--memory-swap=${memory_mb}m`,
    `--pids-limit=${processes}`,
    ...(cpus ? [`--cpus=${cpus}`] : []),
    ...(disk_mb ? [`--storage-opt=size=${disk_mb}m`] : []),
    "--cap-drop=NET_RAW",
    "--cap-drop=MKNOD",
    "--security-opt=no-new-privileges",
    // The other way to let SELinux pass a mount is to relabel the user's files.
    "--security-opt=label=disable",
  ];
}

/** The other settings apply to each command, and need no restart. */
function digestOfFixed(settings: SandboxSettings): string {
  return digest([settings.image, settings.idle_minutes, limitOptions(settings)]);
}

/** A container sees nothing of this machine but its mounts, so only what lies in one of them needs hiding. */
function placesToMount(places: Place[]): Place[] {
  return places.filter(
    ({ path, access }, index) =>
      access !== "hidden" ||
      (places.slice(0, index).findLast((outer) => isInside(path, outer.path))?.access ?? "hidden") !== "hidden",
  );
}

function mountOption({ path, access, isFolder }: Place, all: Place[], emptyFolder: string): string {
  const source = access !== "hidden" ? path : isFolder ? emptyFolder : "/dev/null";
  // The engine must be able to make the mount points inside a hidden folder.
  const holdsMounts = all.some((other) => other.path !== path && isInside(other.path, path));
  const isReadOnly = access === "read-only" || (access === "hidden" && !holdsMounts);
  return mountOf("type=bind", `source=${source}`, `target=${path}`, ...(isReadOnly ? ["readonly"] : []));
}

function mountOf(...fields: string[]): string {
  return `--mount=${fields.map((field) => (/[",\n]/.test(field) ? `"${field.replaceAll('"', '""')}"` : field)).join()}`;
}

/** A mount is lost when an editor or Git replaces the file under it, so it holds only for this inode. */
function mountIdentity({ path, access }: Place): string {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return `${stats?.ino}.${stats?.birthtimeNs} ${access} ${path}`;
}

function open({ id, owner, folder }: SandboxRecord, env: Environment): MountedGuest {
  const [engineFile, appliedFile] = [join(folder, "engine.json"), join(folder, "applied.json")];
  const engine = (): Engine => readRecord<Engine>(engineFile) as Engine;

  async function inspect(): Promise<{ isRunning: boolean; shape?: string; image?: string } | undefined> {
    const format =
      '{{.State.Running}} {{index .Config.Labels "perdure.shape"}} {{index .Config.Labels "perdure.image"}}';
    const found = engine() && (await unlessUnknown(run(engine(), "container", "inspect", "--format", format, id)));
    const [running, shape, image] = found?.trim().split(" ") ?? [];
    return found ? { isRunning: running === "true", shape, image } : undefined;
  }

  async function refuseIfBusy(change: string): Promise<void> {
    const busy = [...(await surveyGuest(guest)).commands.keys()];
    if (busy.length === 0) return;
    throw new UsageError(
      `The sandbox must restart before another command, because ${change}. That would end what runs in it. ` +
        `Wait for ${busy.join(", ")}, or end it with process.stop. Installed packages and files will stay.`,
    );
  }

  const hasImage = async (name: string): Promise<boolean> =>
    (await unlessUnknown(run(engine(), "image", "inspect", "--format={{.Id}}", name))) !== undefined;

  /** A commit leaves out the folders that an image declares as volumes. Under a name, they pass to the next container. */
  async function volumeOptions(image: string, mounts: Place[]): Promise<string[]> {
    const ask = (): Promise<string> => run(engine(), "image", "inspect", "--format={{json .Config}}", image);
    const config: string = (await unlessUnknown(ask())) ?? (await run(engine(), "pull", "--quiet", image).then(ask));
    return Object.keys(JSON.parse(config)?.Volumes ?? {})
      .map((path) => resolve("/", path))
      .filter((path) => !mounts.some((place) => place.path === path))
      .map((path) => mountOf("type=volume", `source=${id}-${digest(path)}`, `target=${path}`));
  }

  /** Mounts and limits are fixed when a container is made. So to change them, its files go into an image for a new one. */
  async function makeWay(otherImage: string | undefined): Promise<void> {
    if (!otherImage) return run(engine(), "commit", id, imageOf(id)).then(() => remove(engine(), id));
    // A mistyped name must not cost the old container.
    if (!(await hasImage(otherImage))) await run(engine(), "pull", "--quiet", otherImage);
    await destroy(engine(), id);
  }

  async function start(settings: SandboxSettings, mounts: Place[], change?: string): Promise<{ isNew: boolean }> {
    const found = await inspect();
    if (found?.isRunning && !change) return { isNew: false };
    if (found?.isRunning) {
      await refuseIfBusy(change as string);
      await run(engine(), "stop", id);
    }
    rmSync(appliedFile, { force: true });
    const empty = makePrivateFolder(join(folder, "empty"));
    const options = [...limitOptions(settings), ...mounts.map((place) => mountOption(place, mounts, empty))];
    const init = ["-c", untilIdle(settings, HAS_PROCESSES), "sh", USED_MARK];
    const labels = { owner, shape: digest([options, init]), image: digest(settings.image) };
    let isNew = false;
    if (found?.shape !== labels.shape || found.image !== labels.image) {
      if (found) await makeWay(found.image === labels.image ? undefined : settings.image);
      const saved = await hasImage(imageOf(id));
      const labelOptions = Object.entries(labels).map(([name, value]) => `--label=perdure.${name}=${value}`);
      const fixed = [`--name=${id}`, "--entrypoint=/bin/sh", "--no-healthcheck", ...(await userOptions(engine()))];
      const image = saved ? imageOf(id) : (settings.image as string);
      options.push(...(await volumeOptions(image, mounts)));
      await run(engine(), "create", ...fixed, ...labelOptions, ...options, image, ...init).catch(async (error) => {
        // Another worker may have made it.
        if (!(await inspect())) throw error;
      });
      isNew = !found && !saved;
    }
    await run(engine(), "start", id);
    writeRecord(appliedFile, {
      settings: digestOfFixed(settings),
      mounts: mounts.map(mountIdentity),
    } satisfies Applied);
    return { isNew };
  }

  async function wake({ settings, places, recheck }: Needs): Promise<{ isNew: boolean }> {
    if (!engine()) writeRecord(engineFile, chooseEngine(settings, env));
    const mounts = placesToMount(places);
    const applied = readRecord<Applied>(appliedFile);
    const unmounted = mounts.find((place) => !applied?.mounts.includes(mountIdentity(place)));
    const change =
      applied?.settings !== digestOfFixed(settings)
        ? "its settings have changed"
        : unmounted && `${unmounted.path} is new or was replaced, and must be made ${unmounted.access}`;
    return change || recheck ? start(settings, mounts, change) : { isNew: false };
  }

  /** The script goes to a shell's input, so no process list shows it. In braces, it runs whole or not at all. */
  async function hold(_: string, script: string): Promise<HeldScript> {
    const child = spawn(engine().program, ["exec", "--interactive", id, "/bin/sh"], { env: engine().env, cwd: "/" });
    const { stdin, stdout, stderr } = child;
    stdin.on("error", () => {}).write("echo\n");
    await Promise.race([once(stdout, "readable"), once(child, "error")]);
    // Docker prints some of its errors here.
    const said = String(stdout.read() ?? "");
    if (said !== "\n") {
      stdin.end();
      throw new UnavailableError(oneLine(said + (await text(stderr)), 500));
    }
    const abandon = (): void => [stdin, stdout, stderr].forEach((stream) => stream.destroy());
    return { stdout, stderr, release: () => void stdin.end(`{\n${script}\n}\n`), abandon };
  }

  const guest: MountedGuest = {
    async state() {
      const found = await inspect();
      return found ? (found.isRunning ? "running" : "stopped") : "missing";
    },
    wake,
    destroy: async () => engine() && destroy(engine(), id),
    exec: (script) => run(engine(), "exec", id, "/bin/sh", "-c", script),
    hold,
    connect: (port) => connectThrough([engine().program, "exec", "--interactive", id], port, engine().env),
  };
  return guest;
}

export const provider: SandboxProvider = {
  async check(settings, env) {
    if (!settings.image)
      throw new UsageError('A container sandbox needs sandbox.image, such as "python:3.12". Set it.');
    const engine = chooseEngine(settings, env);
    await run(engine, "ps", "--quiet", "--last=1").catch(({ message }: Error) => {
      throw new UsageError(`${message} Start the container engine, or name another with sandbox.engine.`);
    });
  },
  open,
  async sweep(owner, isStray, env) {
    const query = ["ps", "--all", `--filter=label=perdure.owner=${owner}`, "--format={{.Names}}"];
    const engines = findEngines(ENGINES, env);
    const lists = await Promise.allSettled(engines.map((engine) => run(engine, ...query)));
    // One of the two is often installed with no daemon behind it.
    if (lists[0]?.status === "rejected" && lists[1]?.status !== "fulfilled") throw lists[0].reason;
    const destroyed = new Set<string>();
    for (const [index, list] of lists.entries()) {
      for (const id of list.status === "fulfilled" ? list.value.split("\n").filter(Boolean).filter(isStray) : []) {
        await destroy(engines[index] as Engine, id);
        destroyed.add(id);
      }
    }
    return [...destroyed];
  },
};
