import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from "@jest/globals";
import type { Browser, Locator, Page } from "playwright-core";
import { connect, type Perdure } from "../../client/client.ts";
import { saveScorecard } from "../../client/evals/latest.ts";
import { type HttpServer, serveHttp } from "../../client/http/server.ts";
import { holds, runs, says, thinks } from "../../client/testing/index.ts";
import { SAVED_TRACES, samples } from "../../client/http/catalogue.ts";
import { sessionFolder } from "../../core/host/paths.ts";
import { spansOf } from "../../core/spans.ts";
import { CHROMIUM, launchChromium } from "../../tooling/chromium.js";
import { tempFolder, until } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";

const stack = useStack();
const workspace = tempFolder();
const token = "a+b/c=token";
let server: HttpServer;

const call = (path: string, method = "GET") =>
  fetch(server.url + path, { method, headers: { authorization: `Bearer ${token}` } });
const json = async (path: string, method?: string): Promise<any> => (await call(path, method)).json();

beforeAll(async () => {
  server = await serveHttp(stack.client, { token, workspace });
});
afterAll(() => server?.close());

describe("the server", () => {
  test("gives assets without a token, under a policy that allows nothing from outside", async () => {
    for (const path of ["/", "/page.js", "/page.css", "/icon.svg"]) {
      const response = await fetch(server.url + path);
      const policy = response.headers.get("content-security-policy")!;
      expect([path, response.status]).toEqual([path, 200]);
      expect(policy).toMatch(/^default-src 'none';.*frame-ancestors 'none'/);
      expect(policy).not.toMatch(/unsafe|\*|https?:|data:/);
    }
    for (const path of ["/samples", "/traces", "/traces/faults", "/scorecard", "/faults.jsonl"])
      expect([path, (await fetch(server.url + path)).status]).toEqual([path, 401]);
  });

  test("bundles whole traces that name no local path, and serves no other file", async () => {
    for (const { name } of await json("/traces")) {
      const spans: any[] = await json(`/traces/${name}`);
      const ids = new Set(spans.map((span) => span.spanId));
      expect(spans.filter((span) => !ids.has(span.parentId))).toMatchObject([{ kind: "turn", status: "ok" }]);
      expect(JSON.stringify(spans)).not.toMatch(/\/(tmp|home|Users|root|var)\//);
    }
    expect((await call("/traces/..%2Fpage")).status).toBe(404);
  });

  test("hides the scorecard of another workspace", async () => {
    const { sessionId } = await stack.script("return 1");
    saveScorecard(stack.home, { rows: [{ sessionId }] } as any);
    expect(await json("/scorecard")).toEqual({ latest: null, running: null, error: null });
  });
});

if (!CHROMIUM) process.stderr.write("Skipped the web page's browser tests: there is no chromium on PATH.\n");

(CHROMIUM ? describe : describe.skip)("the page", () => {
  let browser: Browser;
  let page: Page;
  let complaints: string[];
  const extraServers: HttpServer[] = [];

  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());
  beforeEach(async () => {
    page = await browser.newPage({ viewport: { width: 1300, height: 800 } });
    page.setDefaultTimeout(60_000);
    complaints = [];
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("dialog", (dialog) => complaints.push(`dialog: ${dialog.message()}`));
    page.on("console", (line) => /Security Policy|Trusted/.test(line.text()) && complaints.push(line.text()));
    page.on("request", (request) => {
      if (!/^(blob:)?http:\/\/127\.0\.0\.1:/.test(request.url())) complaints.push(`request: ${request.url()}`);
    });
  });
  afterEach(async () => {
    await page.close();
    for (const extra of extraServers.splice(0)) await extra.close();
    expect(complaints).toEqual([]);
  });

  const button = (name: string | RegExp) => page.getByRole("button", { name, exact: true });
  const tab = (name: string) => page.getByRole("navigation").getByRole("link", { name });
  const rows = (text?: string | RegExp) => page.getByRole("treeitem").filter({ hasText: text });
  const selected = () => page.getByRole("treeitem", { selected: true });
  const region = (name: string) => page.getByRole("region", { name, exact: true });
  const reaches = (state: string | RegExp) => page.getByRole("status").getByText(state).waitFor();
  const shows = (where: Locator, text: string | RegExp) => where.filter({ hasText: text }).first().waitFor();
  const sessionId = () => page.url().split("/").at(-1)!;

  async function open(hash?: string, url = server.url) {
    await page.goto(`${url}/#token=${encodeURIComponent(token)}`);
    if (hash) await page.goto(`${url}/${hash}`);
  }

  async function serve(client: Perdure, options = {}) {
    extraServers.push(await serveHttp(client, { token, workspace, ...options }));
    return extraServers.at(-1)!;
  }

  async function runScript(source: string) {
    await open();
    await page.getByLabel("Kind of task").selectOption("TypeScript");
    await page.getByLabel("Task", { exact: true }).fill(source);
    await page.keyboard.press("Control+Enter");
  }

  async function openFile(content: string | Buffer) {
    const file = { name: "my trace.jsonl", mimeType: "text/plain", buffer: Buffer.from(content) };
    await page.getByLabel("Trace file").setInputFiles(file);
  }

  const spanLine = (spanId: string, more: object = {}) => {
    const span = { traceId: "t", spanId, kind: "call", name: "n", label: spanId, start: 1000, end: 2000, status: "ok" };
    return JSON.stringify({ ...span, attributes: {}, ...more });
  };

  test("asks for the token, and keeps it out of the address", async () => {
    await page.goto(server.url);
    await page.getByLabel("Token").fill("wrong");
    await page.keyboard.press("Enter");
    await shows(page.getByRole("alert"), "refused that token");
    await page.getByLabel("Token").fill(` ${token} `);
    await page.keyboard.press("Enter");
    await page.getByRole("option", { name: "Approve a command" }).waitFor({ state: "attached" });

    await page.evaluate("sessionStorage.clear()");
    await page.goto(`${server.url}/#token=${token}`);
    await until(() => !page.url().includes("token"));
    await page.reload();
    await tab("Sessions").click();
    await shows(page.getByRole("heading"), "no sessions yet");
    expect(await page.evaluate("localStorage.length + document.cookie")).toBe("0");
  });

  test("runs a sample with faults and no key, and marks what recovered", async () => {
    await open();
    await page.getByLabel("Sample").selectOption("What is half of the length of a marathon in miles?");
    await page.getByRole("switch", { name: "Faults" }).check();
    await button("Run").click();
    await reaches("completed");
    await shows(region("Reply"), "13.1");
    await page.locator(".row.turn.ok").waitFor();
    const id = sessionId();
    const spans = spansOf(id, await stack.events(id));
    const recovered = spans.filter((span) => span.attributes["perdure.recovered"]).length;
    expect(recovered).toBeGreaterThan(0);
    await page.getByText(`${spans.length} spans`).waitFor();
    expect(await rows().getByText("recovered", { exact: true }).count()).toBe(recovered);
    expect(await region("Script").locator(".hljs-keyword").allTextContents()).toContain("await");
    expect(await rows("unit_convert").getAttribute("aria-level")).toBe("4");
    const link = await page.getByRole("link", { name: "Temporal UI" }).getAttribute("href");
    expect(link).toBe((await stack.client.show(id)).uiUrl);

    await rows("unit_convert").click();
    await button("JSON").click();
    const raw = JSON.parse((await page.getByRole("complementary").locator("pre").textContent())!);
    expect(raw).toEqual(spans.find((span) => span.name === "execute_tool unit_convert"));

    await page.getByRole("switch").uncheck();
    await page.getByLabel("Task", { exact: true }).fill("What is 17 + 19 * 4?");
    await button("Follow up").click();
    await shows(region("Reply").locator("p"), /^93\b/);
    await shows(page.locator(".row.turn.ok"), "turn 2");
    expect(await rows().getByText("recovered", { exact: true }).count()).toBe(recovered);

    const [download] = await Promise.all([page.waitForEvent("download"), button("Save trace").click()]);
    await tab("Traces").click();
    const written = join(sessionFolder(stack.home, id), "trace.jsonl");
    await until(() => linesOf(written).some((line) => line.includes("turn 2")));
    for (const path of [await download.path(), written]) {
      await page.reload();
      await openFile(readFileSync(path));
      await shows(rows(), "turn 2");
      expect([await rows().count(), await page.getByRole("alert").count()]).toEqual([linesOf(written).length, 0]);
    }
    await tab("Sessions").click();
    await page.getByRole("link", { name: /marathon/ }).click();
    expect(sessionId()).toBe(id);
  });

  test("shows a long diff to its last line, page by page", async () => {
    const content = 'Array.from({ length: 9000 }, (_, n) => "line number " + n).join("\\n")';
    await runScript(`await write_file({ path: "long.txt", content: ${content} });`);
    const approval = page.getByRole("form", { name: "Approval" });
    await button("Show more (1 page left)").click();
    await shows(approval, "+line number 8999");
    expect(
      (await approval.locator(".subject > :not(details)").allTextContents()).join("").match(/\+line number/g),
    ).toHaveLength(9000);
    await button("Deny").click();
    await reaches("failed");
  });

  test("approves one call, denies another and answers a question", async () => {
    await runScript(`await shell({ command: "echo ran >> approved.txt" });
      const denial = await shell({ command: "touch denied.txt" }).catch((error) => error.name);
      return [denial, await ask_user({ question: "How many?", schema: { type: "number" } })];`);
    await shows(page.getByRole("form", { name: "Approval" }), "approved.txt");
    expect(existsSync(join(workspace, "approved.txt"))).toBe(false);
    await button("Approve").click();
    await shows(page.getByRole("form", { name: "Approval" }), "denied.txt");
    // As the late half of a double click, which must not approve this call.
    await button("Approve").evaluate((target) => target.dispatchEvent(new MouseEvent("click", { detail: 2 })));
    await button("Deny").click();
    await page.getByLabel("Answer").fill("many");
    await button("Answer").click();
    await shows(page.getByRole("alert"), "does not fit");
    await page.getByLabel("Answer").fill("7");
    await button("Answer").click();
    await shows(region("Value"), '["Denied",7]');
    expect(linesOf(join(workspace, "approved.txt"))).toEqual(["ran"]);
    expect(existsSync(join(workspace, "denied.txt"))).toBe(false);
  });

  test("pauses, resumes and cancels", async () => {
    await runScript("await sleep(86_400_000);");
    await shows(rows(), "86400000 ms");
    await button("Pause").click();
    await reaches("paused");
    await button("Resume").click();
    await shows(rows(), "resumed");
    await button("Cancel").click();
    await reaches("cancelled");
    expect((await stack.client.show(sessionId())).state).toBe("cancelled");
  });

  test("goes on from its last event when the server comes back", async () => {
    const client = await connect({ env: stack.env });
    const first = await serveHttp(client, { token, workspace });
    const waiting = await stack.script('return await ask_user({ question: "Ready?" });', { workspace });
    await open(`#/run/${waiting.sessionId}`, first.url);
    await shows(rows(), "question");
    const { lastEvent } = await stack.client.show(waiting.sessionId);
    await first.close();
    await client.close();
    await reaches("reconnecting");
    const resumed = page.waitForRequest(/events$/);
    await stack.client.answer(waiting.sessionId, "while it was away");
    await serve(stack.client, { port: Number(new URL(first.url).port) });
    await shows(region("Value"), "while it was away");
    expect((await resumed).headers()["last-event-id"]).toBe(String(lastEvent));
    await until(async () => (await page.locator(".row.open").count()) === 0);
    expect(await rows().count()).toBe(spansOf(waiting.sessionId, await stack.events(waiting.sessionId)).length);
  });

  test("gives up its stream while its tab is hidden", async () => {
    const { sessionId } = await stack.script('return await ask_user({ question: "Ready?" });', { workspace });
    await open(`#/run/${sessionId}`);
    await shows(rows(), "question");
    const setHidden = (hidden: boolean) =>
      page.evaluate(`Object.defineProperty(document, "hidden", { value: ${hidden}, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"))`);
    const [dropped] = await Promise.all([page.waitForEvent("requestfailed"), setHidden(true)]);
    expect(dropped.url()).toMatch(/events$/);
    await stack.client.answer(sessionId, "while it was hidden");
    await setHidden(false);
    await shows(region("Value"), "while it was hidden");
  });

  test("streams a reply, nests a subagent, and shows what a model or a tool wrote as text", async () => {
    const markup = `<img src=x onerror="alert(1)"><script>alert(2)</script> &lt;b&gt; [a](javascript:alert(3))`;
    writeFileSync(join(workspace, "page.html"), markup);
    const source = `// </span>${markup}\nreturn await subagent({ prompt: ${JSON.stringify(markup)} });`;
    const last = holds(says(`${markup} \u202e and as much again to keep the first half whole: ${markup}`));
    const { client } = await stack.model([
      thinks(markup, runs(source)),
      runs(`await read_file({ path: "page.html" });\nawait shell({ command: ${JSON.stringify(`: '${markup}'`)} });`),
      says(markup),
      last,
    ]);
    const expectNoMarkup = async () => expect(await page.locator("main :is(img, script, a[href^=j])").count()).toBe(0);
    await open(undefined, (await serve(client)).url);
    await page.getByLabel("Task", { exact: true }).fill(markup);
    await page.keyboard.press("Enter");
    await shows(page.getByRole("form", { name: "Approval" }), markup);
    await expectNoMarkup();
    await button("Approve").click();
    await shows(page.locator(".outcome"), "<img src=x");
    await reaches("running");
    last.release();
    await reaches("completed");
    await shows(page.locator(".outcome"), `${markup} \ufffd and`);

    expect(await rows("read_file page.html").getAttribute("aria-level")).toBe("8");
    await rows().nth(2).click();
    expect((await region("Script").locator(".line").allTextContents()).join("\n")).toBe(source);
    await rows().nth(1).click();
    expect(await region("Thought").locator("p").textContent()).toBe(markup);
    await rows("read_file page.html").click();
    expect(await region("Result").locator("pre").textContent()).toBe(markup);
    await expectNoMarkup();
    await tab("Sessions").click();
    await shows(page.getByRole("cell"), "<img src=x");
    await expectNoMarkup();
  });

  test("opens each bundled trace, and marks the restart", async () => {
    await open("#/traces");
    for (const { name, title } of SAVED_TRACES.toReversed()) {
      await page.getByRole("link", { name: title }).click();
      await page.getByText(`${(await json(`/traces/${name}`)).length} spans`).waitFor();
    }
    await shows(rows(), /restart replayed \d+ calls/);
    expect(await rows().getByText("restarted", { exact: true }).count()).toBeGreaterThan(0);
    expect(await page.locator(".restart-line").count()).toBe(1);
  });

  test("works by keyboard", async () => {
    await open("#/traces/worker-kill");
    await rows().first().waitFor();
    const all = await rows().count();
    const focused = () => page.evaluate<string>("document.activeElement.getAttribute('aria-label')");
    await tab("Traces").focus();
    for (let presses = 0; presses < 12 && (await focused()) !== "Spans"; presses++) await page.keyboard.press("Tab");
    const press = async (key: string, text: string | RegExp) => {
      await page.keyboard.press(key);
      await shows(selected(), text);
    };
    await press("Home", "turn 1");
    await press("ArrowDown", "scripted-model");
    await shows(region("Thought"), "side by side");
    await press("ArrowLeft", "scripted-model");
    await until(async () => (await rows("publish.sh").count()) === 0);
    await press("ArrowLeft", "turn 1");
    await press("ArrowRight", "scripted-model");
    await press("ArrowRight", "scripted-model");
    await until(async () => (await rows().count()) === all);
    await page.keyboard.press("Enter");
    await button("Zoom out").waitFor();
    await page.keyboard.press("Escape");
    await button("Zoom out").waitFor({ state: "detached" });
    await page.keyboard.press("/");
    await page.keyboard.type("GLOB");
    await until(async () => (await rows().count()) === 4);
    expect(await rows().last().textContent()).toContain("*/test.sh");
  });

  test("follows 10,000 live spans with only those in view in the document", async () => {
    await runScript(samples().find(({ title }) => title === "10,000 calls")!.text);
    await shows(region("Value"), "10000");
    await page.getByText("10,003 spans").waitFor();
    expect(await rows().count()).toBeLessThan(60);
    await page.getByRole("tree").press("Home");
    await shows(selected(), "turn 1");
    await page.getByRole("tree").press("End");
    await shows(selected(), "load");
    const [row, tree] = [(await selected().boundingBox())!, (await page.getByRole("tree").boundingBox())!];
    expect(row.y + row.height).toBeCloseTo(tree.y + tree.height, -0.5);
    expect(await page.locator("*").count()).toBeLessThan(1500);
  });

  test("reads a file however it was saved, and names bad lines by number", async () => {
    await open("#/traces");
    const good = [spanLine("first é"), "", spanLine("second", { parentId: "first é" })];
    await openFile(Buffer.from(`\ufeff${good.join("\r\n")}\r\n`, "utf16le"));
    await shows(rows(), "first é");
    expect([await rows().count(), await page.getByRole("alert").count()]).toEqual([2, 0]);

    const wrongType = spanLine("c", { attributes: { "perdure.script.source": 5 } });
    await openFile(`\ufeff${[...good, wrongType, spanLine("d", { end: 1 }), '{"spanId": "cut'].join("\n")}`);
    await shows(page.getByRole("alert"), "Left out 3 lines");
    expect(await page.getByRole("alert").textContent()).toContain(
      'Line 4 has no valid "attributes.perdure.script.source". Line 5 ends before it starts. Line 6 is not JSON.',
    );
    expect(await rows().count()).toBe(2);

    await openFile("[1, 2]");
    await shows(page.getByRole("alert"), "holds no spans. Line 1 is not an object.");
  });

  test("gives a row to orphans, cycles and a chain 20,000 deep", async () => {
    await open("#/traces");
    const odd = Object.entries({ orphan: "gone", self: "self", a: "b", b: "a" });
    await openFile(odd.map(([id, parentId]) => spanLine(id, { parentId })).join("\n"));
    await rows().first().waitFor();
    expect(await rows().locator("b").allTextContents()).toEqual(["orphan", "self", "a", "b"]);
    await openFile(Array.from({ length: 20_000 }, (_, n) => spanLine(`s${n}`, { parentId: `s${n - 1}` })).join("\n"));
    await page.getByText("20,000 spans").waitFor();
    await page.getByRole("tree").press("End");
    await shows(selected(), "s19999");
    expect(await selected().getAttribute("aria-level")).toBe("20000");
  });

  test("follows the system's colours, and fits a phone", async () => {
    await open("#/traces/worker-kill");
    await rows().first().waitFor();
    const colours = [];
    for (const colorScheme of ["light", "dark"] as const) {
      await page.emulateMedia({ colorScheme });
      colours.push(await page.evaluate("getComputedStyle(document.body).backgroundColor"));
    }
    expect(colours).toEqual(["rgb(255, 255, 255)", "rgb(17, 17, 20)"]);
    await page.setViewportSize({ width: 375, height: 700 });
    await until(() => page.evaluate("document.documentElement.scrollWidth === 375"));
  });

  test("shows a suite's progress, and cancels it", async () => {
    const never = holds(says("A reply that is never finished"));
    const { client } = await stack.model(() => never);
    await open("#/scorecard", (await serve(client, { workspace: tempFolder() })).url);
    await button("Run the suite").click();
    await never.reached;
    await reaches(/^0 of \d+ tasks$/);
    await button("Cancel").click();
    await button("Run the suite").waitFor();
    await shows(page.getByRole("heading"), "no scorecard yet");
    expect(await page.getByRole("alert").count()).toBe(0);
  });

  test("runs the scorecard, and links each task to its session", async () => {
    await open("#/scorecard");
    await button("Run the suite").click();
    await page.getByText("Task completion").waitFor({ timeout: 110_000 });
    const { latest } = await json("/scorecard");
    expect((await page.getByRole("definition").allTextContents()).slice(0, 4)).toEqual([
      "1.00",
      "1.00",
      "1.00",
      `${latest.faultsInjected} / ${latest.faultsInjected}`,
    ]);
    await page.getByRole("link", { name: latest.rows[0].prompt }).click();
    await shows(region("Reply"), latest.rows[0].text);
  });
});
