// Whole sessions in sandboxes, on a real stack.
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { PACKAGE_ROOT } from "../../../core/host/paths.ts";
import { tryOsSandbox } from "../../../core/host/processes/os-sandbox.ts";
import { PIECE_BYTES } from "../../../core/workspace-files.ts";
import { CHROMIUM, launchChromium } from "../../../tooling/chromium.js";
import { finalizers, skipped, tempFolder } from "../../support/basics.ts";
import { connect } from "../../support/client.ts";
import { CONTAINER_ENV, ensureImage, IMAGE, NO_CONTAINERS, podman } from "../../support/containers.ts";
import { serveDaytona } from "../../support/daytona.ts";
import { useStack } from "../../support/harness.ts";

const stack = useStack();

async function inBrowser(link: string) {
  const browser = await launchChromium();
  try {
    const page = await browser.newPage();
    await page.goto(link);
    await page.click("a");
    await page.getByText("Visit 4").waitFor();
    return new URL(page.url());
  } finally {
    await browser.close();
  }
}

if (NO_CONTAINERS) skipped("The Flask example", NO_CONTAINERS);
else
  test("the example's Flask app answers on its preview link after down and up, until its session is deleted", async () => {
    await ensureImage();
    const env = { ...CONTAINER_ENV, PERDURE_SANDBOX_IMAGE: IMAGE };
    const example = join(PACKAGE_ROOT, "examples/flask-app.ts");
    const { json } = await stack.cli(["run-script", example, "--id", "app", "--yes", "--json"], { env });
    const { sandbox } = await stack.client.show("app");
    finalizers.push(() => podman("rm", "--force", "--time=0", sandbox!.id).catch(() => {}));
    const link = json.value;
    expect(sandbox).toMatchObject({ provider: "container", state: "running", links: [{ port: 5000, url: link }] });
    expect(await (await fetch(link)).text()).toContain("Visit 1");

    expect((await stack.cli(["down"])).code).toBe(0);
    expect((await stack.cli(["up"])).code).toBe(0);
    expect(await (await fetch(link)).text()).toContain("Visit 2");
    expect((await stack.cli(["show", "app"])).stdout).toContain(
      `${sandbox!.id}  container, running\nPort 5000  ${link}`,
    );
    if (CHROMIUM)
      expect(await inBrowser(link)).toMatchObject({ hostname: expect.stringMatching(/^5000-\w+\.localhost$/) });

    expect(await stack.client.delete("app")).toEqual({ sessionId: "app" });
    expect(await podman("ps", "--all", "--format={{.Names}}")).not.toContain(sandbox!.id);
    await expect(fetch(link)).rejects.toThrow("fetch failed");
  }, 600_000);

if (process.platform !== "linux" || !("path" in (await tryOsSandbox(process.env))))
  skipped("A hosted session", "Daytona's stand-in needs bubblewrap");
else
  test("a hosted session has plans, copies files in and out, says what it cannot do, and leaves no sandbox", async () => {
    const daytona = await serveDaytona();
    const client = await connect({ env: { ...stack.env, ...daytona.env } });
    finalizers.push(() => client.close());
    const workspace = tempFolder({ "in.txt": "draft" });
    const source = `await edit_file({ path: "in.txt", old_string: "draft", new_string: "final" });
      await write_file({ path: "out.txt", content: await read_file({ path: "in.txt" }) });
      return (await shell({ command: "cat out.txt" })).stdout;`;
    const settings = { sandbox: { provider: "daytona" as const, copy: ["in.txt"] } };
    const { sessionId } = await client.runScript(source, { workspace, settings });
    const plan = await client.plan(sessionId);
    expect(plan.calls[1]).toMatchObject({ firm: true, preview: expect.stringContaining("+final") });
    await client.approve(sessionId, { plan: plan.id });
    expect(await (await client.attach(sessionId)).result()).toMatchObject({ state: "completed", value: "final" });

    const bytes = randomBytes(PIECE_BYTES + 1);
    const options = { cwd: tempFolder({ "data.bin": bytes }), env: daytona.env };
    expect((await stack.cli(["upload", sessionId, "data.bin", "data/"], options)).stdout).toContain("data/data.bin");
    expect((await stack.cli(["download", sessionId, "data/data.bin", "back.bin"], options)).code).toBe(0);
    expect(readFileSync(join(options.cwd, "back.bin")).equals(bytes)).toBe(true);
    await client.removeFile("in.txt", { sessionId });
    const { files } = await client.listFiles("", { sessionId });
    expect(files.map(({ path }) => path).sort()).toEqual(["data/data.bin", "out.txt"]);
    expect(readdirSync(workspace)).toEqual(["in.txt"]);
    expect(JSON.stringify(await client.rewind(sessionId, { dryRun: true }))).toContain("in a hosted sandbox");

    const { id } = (await client.show(sessionId)).sandbox!;
    expect((await stack.client.show(sessionId)).sandbox).toMatchObject({ id, state: "unknown" });
    expect((await stack.client.delete(sessionId)).warning).toMatch(/left until "perdure gc".*DAYTONA_API_KEY/);
    expect((await client.gc()).sandboxes).toEqual([id]);
    expect(daytona.find(id)).toBeUndefined();
  });
