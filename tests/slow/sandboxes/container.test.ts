import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "@jest/globals";
import { isAlive } from "../../../core/host/processes/identity.ts";
import { checkSandbox, destroySandboxes } from "../../../core/host/sandboxes/index.ts";
import { settingsSchema } from "../../../core/settings/index.ts";
import { finalizers, skipped, tempFolder, until } from "../../support/basics.ts";
import { CONTAINER_ENV, ensureImage, IMAGE, NO_CONTAINERS, podman } from "../../support/containers.ts";
import { type Rig, sandboxSession, testContract } from "./contract.ts";

const rig: Rig = {
  provider: "container",
  settings: { image: IMAGE },
  env: () => ({ PATH: process.env.PATH, ...CONTAINER_ENV }),
  installs: "/usr/lib",
  list: async (owner) =>
    (await podman("ps", "--all", `--filter=label=perdure.owner=${owner}`, "--format={{.Names}}"))
      .split("\n")
      .filter(Boolean),
};

test("a container with no image or no engine is refused before a turn starts", async () => {
  const check = (sandbox: object) => checkSandbox(settingsSchema.parse({ sandbox }).sandbox, { PATH: tempFolder() });
  await expect(check({ provider: "container" })).rejects.toThrow("needs sandbox.image");
  await expect(check({ image: "python" })).rejects.toThrow("needs podman or docker on PATH");
});

function withPodman() {
  beforeAll(ensureImage, 600_000);
  testContract(rig);

  test("memory, CPU and processes are limited for the container as a whole", async () => {
    const s = await sandboxSession(rig, { memory_mb: 100, processes: 40, cpus: 0.5 });
    const allocate = (megabytes: number) => `python3 -c 'b"x" * ${megabytes} * 2 ** 20'; echo $?`;
    expect(await s.output(`${allocate(20)}; ${allocate(200)}`)).toBe("0\n137");
    const threads =
      "import threading as t, time\nfor _ in range(60): t.Thread(target=time.sleep, args=[9], daemon=True).start()";
    expect((await s.shell(`python3 -c '${threads}'`)).stderr).toContain("can't start new thread");
    expect(await podman("inspect", "--format={{.HostConfig.NanoCpus}}", s.record().id)).toBe("500000000");
  });

  test("secrets are hidden and hooks are read-only, also those that come later or are replaced, and a restart loses no file", async () => {
    const workspace = tempFolder({
      'a,"b:/.env': "secret",
      "private/notes": "secret",
      ".git/hooks/keep": "",
      open: "open",
    });
    const seed = await podman("create", IMAGE, "true");
    const image = `localhost/perdure-test-volume:${seed.slice(0, 12)}`;
    await podman("commit", "--change=VOLUME=/data", seed, image);
    finalizers.push(() => podman("rm", "--volumes", seed).then(() => podman("rmi", image)));
    const options = { workspace, settings: { policy: { denied_paths: ["private"] } } };
    const s = await sandboxSession(rig, { image }, options);
    const { home, rootId, env } = s.session;
    const peek = "cat a*/.env private/* late.pem open; echo x > .git/hooks/pre-commit";
    expect((await s.shell(`echo kept | tee /data/rows > /usr/lib/package; ${peek}`)).stdout).toBe("open");
    writeFileSync(join(workspace, "late.pem"), "secret");
    expect((await s.shell(`cat /usr/lib/package /data/rows; ${peek}`)).stdout).toBe("kept\nkept\nopen");

    const { process_id } = await s.shell("sleep 100", { background: true });
    const withVariables = await sandboxSession(rig, { image, variables: ["A"] }, { ...options, home });
    expect(await withVariables.output("echo no restart")).toBe("no restart");
    writeFileSync(join(workspace, "saved"), "secret");
    renameSync(join(workspace, "saved"), join(workspace, "late.pem"));
    await expect(s.shell(peek)).rejects.toThrow(new RegExp(`late.pem is new or was replaced.*${process_id}`));
    await s.call("process.stop", { process_id });
    expect((await s.shell(peek)).stdout).toBe("open");
    expect(s.read(".git/hooks/pre-commit")).toBe("");

    const { id } = s.record();
    expect(await destroySandboxes(home, rootId, env)).toEqual([]);
    expect(await podman("volume", "ls", "--quiet")).not.toContain(id);
  });

  test("a command whose supervisor is killed runs on and can be stopped, and one whose container is removed gives OutcomeUnknown", async () => {
    const s = await sandboxSession(rig);
    const { process_id } = await s.shell("echo up > begun; sleep 100", { background: true });
    const { supervisor } = await s.running();
    await until(() => s.read("begun"));
    process.kill(supervisor.pid, "SIGKILL");
    await until(() => !isAlive(supervisor));
    expect(await s.call("process.status", { process_id })).toMatchObject({ status: "running" });
    await s.call("process.stop", { process_id });
    expect(await s.call("process.list", {})).toMatchObject([{ status: "stopped" }]);

    const waiting = s.shell("echo again > begun; sleep 100").catch((error) => error);
    await until(() => s.read("begun") === "again\n");
    await podman("rm", "--force", "--time=0", s.record().id);
    expect((await waiting).name).toBe("OutcomeUnknown");
    expect((await s.look()).state).toBe("missing");
    await expect(s.shell("echo ran > ledger")).rejects.toThrow("was removed from outside Perdure");
    expect(await s.output("ls")).toBe("begun");
  });
}

if (NO_CONTAINERS) skipped("The provider container", NO_CONTAINERS);
else describe("with podman", withPodman);
