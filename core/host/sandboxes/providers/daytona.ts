import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Daytona, Sandbox } from "@daytona/sdk";
import { LRUCache } from "lru-cache";
import { codeOf, messageOf, UnavailableError, UsageError } from "../../../errors.ts";
import type { SandboxSettings } from "../../../settings/processes.ts";
import { oneLine } from "../../../text.ts";
import type { Environment } from "../../paths.ts";
import { readRecord, writeRecord } from "../../processes/records.ts";
import type { HostedGuest, Needs, SandboxProvider, SandboxRecord } from "../contract.ts";
import { makeFolders } from "../guest/files.ts";
import { holdByPolling } from "../guest/polling.ts";

const OWNER_LABEL = "perdure.owner";
const IMAGE_LABEL = "perdure.image";
/** An image is built at its first use, and an archived sandbox is restored. */
const START_SECONDS = 1200;
const EXEC_SECONDS = 300;
const LINK_SECONDS = 24 * 3600;

const GONE = ["destroyed", "destroying"];
const ASLEEP = ["stopped", "archived", "paused"];
const FALLING_ASLEEP = ["stopping", "archiving", "pausing"];

/** Saves a request before each use. `prepared` is set once it fits these settings. */
const recent = new LRUCache<string, { box: Sandbox; prepared?: string }>({ max: 256 });

const statusOf = (error: unknown): number | undefined => (error as { statusCode?: number }).statusCode;

function configOf(env: Environment): ConstructorParameters<typeof Daytona>[0] {
  const { DAYTONA_API_KEY: apiKey, DAYTONA_JWT_TOKEN: jwtToken, DAYTONA_ORGANIZATION_ID: organizationId } = env;
  if (!apiKey && !(jwtToken && organizationId))
    throw new UsageError("A Daytona sandbox needs DAYTONA_API_KEY. Set it, or use another provider.");
  const apiUrl = env.DAYTONA_API_URL || "https://app.daytona.io/api";
  // Without polling, each client would hold a WebSocket open, and with it its process.
  const quiet = { useDeprecatedPolling: true, requestTimeoutMs: 60_000 };
  return { apiKey, jwtToken, organizationId, apiUrl, target: env.DAYTONA_TARGET, ...quiet };
}

async function clientOf(env: Environment): Promise<Daytona> {
  const config = configOf(env);
  const sdk = await import("@daytona/sdk").catch((error: unknown) => {
    if (!String(codeOf(error)).endsWith("MODULE_NOT_FOUND")) throw error;
    throw new UsageError(
      'A Daytona sandbox needs another package. Run "npm install @daytona/sdk" where Perdure is installed.',
    );
  });
  return new sdk.Daytona(config);
}

/** An `UnavailableError` may pass, and a `UsageError` will not. */
function explain(error: unknown): never {
  if (error instanceof UsageError || error instanceof UnavailableError) throw error;
  const [status = 500, said] = [statusOf(error), oneLine(messageOf(error), 500)];
  if (status === 401) throw new UsageError(`Daytona refused the key: ${said}. Check DAYTONA_API_KEY.`);
  if (status >= 500 || [408, 409, 429].includes(status)) throw new UnavailableError(`Daytona failed: ${said}`);
  throw new UsageError(`Daytona refused: ${said}`);
}

async function start(box: Sandbox): Promise<void> {
  while (FALLING_ASLEEP.includes(box.state ?? "")) await delay(500).then(() => box.refreshData());
  if (box.state === "error" || box.state === "build_failed")
    throw new UsageError(
      `The sandbox ${box.name} is broken: ${box.errorReason}. Recover it in Daytona, or delete it there.`,
    );
  await (ASLEEP.includes(box.state ?? "") ? box.start(START_SECONDS) : box.waitUntilStarted(START_SECONDS));
}

const gibibytes = (megabytes: number | undefined): number | undefined => megabytes && Math.ceil(megabytes / 1024);
const idleMinutes = ({ idle_minutes }: SandboxSettings): number => Math.ceil(idle_minutes);

function open({ id, owner, folder }: SandboxRecord, env: Environment): HostedGuest {
  const cacheKey = (): string => JSON.stringify([id, configOf(env)]);

  async function find(): Promise<Sandbox | undefined> {
    const client = await clientOf(env);
    const box = await client.get(id).catch((error) => (statusOf(error) === 404 ? undefined : Promise.reject(error)));
    if (box && !GONE.includes(box.state ?? "")) return box;
    recent.delete(cacheKey());
    return undefined;
  }

  async function create(settings: SandboxSettings): Promise<Sandbox> {
    const { image, network, cpus, memory_mb, disk_mb } = settings;
    const resources = { cpu: cpus && Math.ceil(cpus), memory: gibibytes(memory_mb), disk: gibibytes(disk_mb) };
    const labels = { [OWNER_LABEL]: owner, [IMAGE_LABEL]: image ?? "default" };
    const common = { name: id, labels, public: false, networkBlockAll: !network, autoDeleteInterval: -1 };
    const params = { ...common, autoStopInterval: idleMinutes(settings), ...(image && { image, resources }) };
    return (await clientOf(env)).create(params, { timeout: START_SECONDS }).catch(async (error: unknown) => {
      // The answer may have been lost, or another worker came first.
      const box = await find();
      if (box?.state !== "build_failed") return box ?? Promise.reject(error);
      await box.delete();
      throw new UsageError(`Daytona could not make a sandbox from ${image}: ${box.errorReason}. Check sandbox.image.`);
    });
  }

  async function wake({ settings, places, recheck }: Needs): Promise<{ isNew: boolean }> {
    const wanted = JSON.stringify([settings, places]);
    // Another worker may have changed its network since.
    const preparedFile = join(folder, "prepared.json");
    const isKnown = recent.get(cacheKey())?.prepared === wanted && JSON.stringify(readRecord(preparedFile)) === wanted;
    if (isKnown && !recheck) return { isNew: false };
    const found = await find();
    const box = found ?? (await create(settings));
    if (box.labels[IMAGE_LABEL] !== (settings.image ?? "default"))
      throw new UsageError(
        `The workspace is in a sandbox of the image ${box.labels[IMAGE_LABEL]}. For another, start a new session.`,
      );
    await start(box);
    if (Boolean(box.networkBlockAll) === settings.network)
      await box.updateNetworkSettings({ networkBlockAll: !settings.network });
    if (box.autoStopInterval !== idleMinutes(settings)) await box.setAutostopInterval(idleMinutes(settings));
    recent.set(cacheKey(), { box });
    await makeFolders(
      guest,
      places.map(({ path }) => path),
    );
    writeRecord(preparedFile, [settings, places]);
    recent.set(cacheKey(), { box, prepared: wanted });
    return { isNew: !found };
  }

  /** Daytona stops an idle sandbox unasked. So a request that fails is made once more, after a start. */
  async function use<Result>(request: (box: Sandbox) => Promise<Result>): Promise<Result> {
    const afresh = async (): Promise<Result> => {
      const box = await find();
      if (!box) throw new UsageError(`The sandbox ${id} was removed from outside Perdure, with its workspace.`);
      await start(box);
      recent.set(cacheKey(), { ...recent.get(cacheKey()), box });
      return request(box);
    };
    const known = recent.get(cacheKey());
    return (known ? request(known.box).catch(afresh) : afresh()).catch(explain);
  }

  const guest: HostedGuest = {
    async state() {
      const box = await find().catch(explain);
      return box ? (box.state === "started" ? "running" : "stopped") : "missing";
    },
    wake: (needs) => wake(needs).catch(explain),
    destroy: () =>
      find()
        .then((box) => box?.delete())
        .catch(explain),
    async exec(script) {
      // Daytona gives the text to the user's own shell, which may be zsh.
      const command = `echo ${Buffer.from(`{\n${script}\n} </dev/null`).toString("base64")} | base64 -d | sh`;
      const { exitCode, result } = await use((box) =>
        box.process.executeCommand(command, "/", undefined, EXEC_SECONDS),
      );
      if (exitCode === 0) return result;
      throw new UnavailableError(`A script failed in the sandbox ${id}: ${oneLine(result, 500)}`);
    },
    hold: (commandId, script) => holdByPolling(guest, commandId, script, () => existsSync(folder)),
    async download(paths) {
      const files = await use((box) => box.fs.downloadFiles(paths.map((source) => ({ source }))));
      return files.map(({ result }) => result as Buffer | undefined);
    },
    upload: (files) =>
      use((box) => box.fs.uploadFiles(files.map(({ path, bytes }) => ({ source: bytes, destination: path })))),
    async link(port) {
      const file = join(folder, `link-${port}.json`);
      const last = readRecord<{ url: string; signedAt: number }>(file);
      if (last && Date.now() - last.signedAt < (LINK_SECONDS * 1000) / 2) return last.url;
      const url = new URL((await use((box) => box.getSignedPreviewUrl(port, LINK_SECONDS))).url).href;
      writeRecord(file, { url, signedAt: Date.now() });
      return url;
    },
  };
  return guest;
}

export const provider: SandboxProvider = {
  async check({ image, cpus, memory_mb, disk_mb }, env) {
    if (!image && (cpus || memory_mb || disk_mb))
      throw new UsageError("Daytona sets the size of its default sandbox itself. Set sandbox.image too, or no limits.");
    await clientOf(env);
  },
  open,
  async sweep(owner, isStray, env) {
    const boxes: Sandbox[] = [];
    for await (const box of (await clientOf(env)).list({ labels: { [OWNER_LABEL]: owner } })) boxes.push(box);
    const isOwn = ({ labels, state = "unknown" }: Sandbox): boolean =>
      labels[OWNER_LABEL] === owner && !GONE.includes(state);
    const strays = boxes.filter((box) => isOwn(box) && isStray(box.name));
    for (const box of strays) await box.delete();
    return strays.map(({ name }) => name);
  },
};
