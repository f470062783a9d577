import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from "@jest/globals";
import type { Browser, Locator, Page } from "playwright-core";
import { connect, type Perdure } from "../../client/client.ts";
import { saveScorecard } from "../../client/evals/latest.ts";
import { type HttpServer, serveHttp } from "../../client/http/server.ts";
import { calls, holds, runs, says, thinks, together } from "../../client/testing/index.ts";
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

  test("gives a session's diff, and lists and expands the workspace's commands", async () => {
    const files = tempFolder({ ".agents/commands/greet.md": "Greet $1." });
    const own = await serveHttp(stack.client, { token, workspace: files });
    const ask = async (path: string, body?: object): Promise<any> => {
      const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
      const sent = body && { method: "POST", body: JSON.stringify(body) };
      const response = await fetch(own.url + path, { headers, ...sent });
      return response.ok ? response.json() : response.status;
    };
    try {
      expect(await ask("/commands")).toContainEqual(expect.objectContaining({ name: "greet" }));
      expect(await ask("/commands/greet", { argument: "Zoë" })).toEqual({ prompt: "Greet Zoë." });
      expect(await ask("/commands/none", {})).toBe(400);
      const source = 'await write_file({ path: "new.txt", content: "one\\n" });';
      const { sessionId } = await stack.script(source, { workspace: files, yes: true });
      for (const query of ["", "?turn=last", "?turn=1"])
        expect((await ask(`/sessions/${sessionId}/diff${query}`)).files).toMatchObject([{ path: "new.txt", added: 1 }]);
      expect(await ask(`/sessions/${sessionId}/diff?turn=0`)).toBe(400);
    } finally {
      await own.close();
    }
  });

  test("hides the scorecard of another workspace", async () => {
    const { sessionId } = await stack.script("return 1");
    // The second is as format 1 stored it.
    for (const scorecard of [{ rows: [], workspace: tempFolder() }, { rows: [{ sessionId: "gone" }, { sessionId }] }]) {
      saveScorecard(stack.home, scorecard as any);
      expect(await json("/scorecard")).toEqual({ latest: null, running: null, error: null, cutOff: null });
    }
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
  const task = () => page.getByLabel("Task", { exact: true });
  const alert = () => page.getByRole("alert");
  const rows = (text?: string | RegExp) => page.getByRole("treeitem").filter({ hasText: text });
  const selected = () => page.getByRole("treeitem", { selected: true });
  const region = (name: string) => page.getByRole("region", { name, exact: true });
  const reaches = (state: string | RegExp) => page.getByRole("status").getByText(state).waitFor();
  const shows = (where: Locator, text: string | RegExp) => where.filter({ hasText: text }).first().waitFor();
  const sessionId = () => page.url().split("/")[5]!;
  const showTrace = () => page.getByRole("link", { name: "Trace", exact: true }).click();
  const downloadBy = async (control: Locator) =>
    (await Promise.all([page.waitForEvent("download"), control.click()]))[0].path();

  /** Presses Tab until the focus is on `target`, so it fails for what the keyboard cannot reach. */
  async function tabTo(target: Locator) {
    await target.waitFor();
    for (let presses = 0; presses < 40; presses++) {
      if (await target.evaluate((element) => element.matches(":focus"))) return;
      await page.keyboard.press("Tab");
    }
    throw new Error(`Tab does not reach ${target}`);
  }

  async function open(hash?: string, url = server.url, as = token) {
    await page.goto(`${url}/#token=${encodeURIComponent(as)}`);
    if (hash) await page.goto(`${url}/${hash}`);
  }

  async function serve(client: Perdure, options = {}) {
    extraServers.push(await serveHttp(client, { token, workspace, ...options }));
    return extraServers.at(-1)!;
  }

  async function runScript(source: string) {
    await open();
    await page.getByLabel("Kind of task").selectOption("TypeScript");
    await task().fill(source);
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
    await shows(alert(), "refused that token");
    await page.getByLabel("Token").fill(` Page: ${server.url}/#token=${encodeURIComponent(token)} `);
    await page.keyboard.press("Enter");
    await page.getByRole("option", { name: "Approve a command" }).waitFor({ state: "attached" });

    await page.evaluate("sessionStorage.clear()");
    await page.goto(`${server.url}/#token=${token}`);
    await until(() => !page.url().includes("token"));
    await page.reload();
    await tab("Sessions").click();
    await shows(page.getByRole("heading"), "no sessions yet");
    expect(await page.evaluate("localStorage.length + document.cookie")).toBe("0");

    await page.goto(`${server.url}/#/run/gone`);
    expect(await alert().textContent()).toBe("There is no such session here. It may have been deleted.");
  });

  test("runs a sample with faults and no key, and marks what recovered", async () => {
    await open();
    await task().fill("What is 19 * 4 + 17?");
    await page.getByLabel("Sample").selectOption("What is half of the length of a marathon in miles?");
    await page.getByRole("switch", { name: "Faults" }).check();
    await button("Run").click();
    await reaches("completed");
    await shows(region("Reply"), "13.1");
    await showTrace();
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

    await tab("Conversation").click();
    await page.getByRole("switch").uncheck();
    await button("Restore what you typed").click();
    await button("Follow up").click();
    await shows(region("Reply").locator("p"), /^93\b/);
    await showTrace();
    await shows(page.locator(".row.turn.ok"), "turn 2");
    expect(await rows().getByText("recovered", { exact: true }).count()).toBe(recovered);

    const saved = await downloadBy(button("Save trace"));
    await tab("Traces").click();
    const written = join(sessionFolder(stack.home, id), "trace.jsonl");
    await until(() => linesOf(written).some((line) => line.includes("turn 2")));
    for (const path of [saved, written]) {
      await page.reload();
      await openFile(readFileSync(path));
      await shows(rows(), "turn 2");
      expect([await rows().count(), await alert().count()]).toEqual([linesOf(written).length, 0]);
    }
    await tab("Sessions").click();
    await page.getByLabel("Search sessions").fill("nothing like it");
    await shows(page.getByRole("heading"), "No session matches");
    await page.getByLabel("Search sessions").fill("19 * 4");
    await page.getByRole("link", { name: /marathon/ }).click();
    expect(sessionId()).toBe(id);
  });

  test("holds a conversation, with each answer whole and formatted", async () => {
    const table = "| Order | Total |\n|---|--:|\n| **A** &amp; B | 12 |\n\n1. one\n2. two\n\n```py\nreturn 1\n```";
    const long = `${"A sentence of the long answer. ".repeat(400)}The end.`;
    const held = holds(says(`# Streamed\n\n${long}`));
    const sum = `const [path] = await glob({ pattern: "uploads/*/orders.csv" });
      await write_file({ path: "total é.txt", content: (await read_file({ path })).slice(-3) });`;
    const { client, model } = await stack.model([
      together(says("Looking."), runs(sum)),
      says(`${table}\n\n[The total](total%20%C3%A9.txt) ![chart](http://127.0.0.2/a.png) [docs](https://example.com)`),
      held,
      says("The third."),
    ]);
    const keys: unknown[] = [];
    page.on("request", (request) => request.url().endsWith("/chat") && keys.push(request.headers()["idempotency-key"]));
    await open(undefined, (await serve(client, { workspace: tempFolder(), yes: true })).url);
    const csv = { name: "orders.csv", mimeType: "text/csv", buffer: Buffer.from("order,total\nA,12\n") };
    await page.getByLabel("Files to attach").setInputFiles(csv);
    await task().fill("Total these");
    await button("Run").dblclick();
    await reaches("completed");
    const answer = region("Reply").nth(1);
    expect(await answer.getByRole("cell").allTextContents()).toEqual(["A & B", "12"]);
    expect(await answer.getByRole("listitem").allTextContents()).toEqual(["one", "two"]);
    expect(await answer.locator(".hljs-keyword").textContent()).toBe("return");
    expect(await answer.getByRole("link").allTextContents()).toEqual(["Image: chart", "docs"]);
    expect(readFileSync(await downloadBy(button("The total")), "utf8")).toBe("12\n");

    await task().fill("Say more");
    await button("Follow up").dblclick();
    await shows(page.locator("[aria-busy]").getByRole("heading"), "Streamed");
    expect(await task().inputValue()).toBe("");
    await task().fill("And then?");
    await page.keyboard.press("Enter");
    await shows(region("Queued"), "And then?");
    held.release();
    await shows(region("Reply"), "The third.");
    await page.reload();
    await reaches("completed");
    await shows(region("Reply"), "The third.");
    const said = await page.locator(".said, .reply > .markdown").allTextContents();
    expect(said.map((text) => text.slice(0, 21))).toEqual([
      "orders.csvTotal these",
      "Looking.",
      "OrderTotalA & B12onet",
      "Say more",
      "StreamedA sentence of",
      "And then?",
      "The third.",
    ]);
    expect([said[4], model.requests.length, new Set(keys).size]).toEqual([`Streamed${long}`, 4, 3]);
    expect(keys).toEqual([expect.any(String), expect.any(String), expect.any(String)]);

    await page.getByText("3 calls").click();
    await page.locator("summary", { hasText: "write_file" }).click();
    await shows(page.locator(".diff .added"), "12");
    await page.getByRole("link", { name: "Show in the trace" }).first().click();
    await shows(selected(), "write_file");
    await tab("Files").click();
    await shows(region("Changed files"), "total é.txt");
    expect(readFileSync(await downloadBy(region("Workspace").getByText("orders.csv")))).toEqual(csv.buffer);

    const fork = await client.fork(sessionId(), { turn: 1 });
    await button("New session").click();
    await button("Run").waitFor();
    await page.evaluate(`location.hash = "#/run/${fork.sessionId}"`);
    await shows(region("Reply").getByRole("cell"), "A & B");
  });

  test("reviews a plan by keyboard, and the calls that are struck out do not run", async () => {
    const folder = tempFolder({ "notes.txt": "first\n-- old rule\nlast\n" });
    const source = `await edit_file({ path: "notes.txt", old_string: "old", new_string: "new" });
      const ends = await Promise.allSettled(["a", "b1", "b2", "c"].map((name) => write_file({ path: name, content: name })));
      await shell({ command: "touch ran", timeout: 50 });
      return ends.map(({ status }) => status);`;
    const { sessionId } = await stack.script(source, { workspace: folder, yes: false });
    await open(`#/run/${sessionId}`, (await serve(stack.client, { workspace: folder })).url);
    const plan = region("Plan");
    await shows(plan.getByRole("heading"), "4 writes, 1 edit, 1 command");
    expect(await plan.locator("summary b").allTextContents()).toEqual(["edit_file", "shell", "write_file"]);
    expect(await plan.locator(".removed").allTextContents()).toEqual(["--- old rule"]);
    expect(await plan.locator("mark").allTextContents()).toEqual(["old", "new"]);
    await shows(plan.getByRole("group", { name: "shell" }), /touch ran.*timeout: 50/);

    await tabTo(page.getByLabel("Search the plan"));
    await page.keyboard.type("nowhere");
    await shows(plan, "No call matches");
    await page.getByLabel("Search the plan").fill("write_file: B");
    await tabTo(button("Strike out these 2"));
    await page.keyboard.press("Enter");
    await showTrace();
    await page.goBack();
    await task().focus();
    await until(() => button("Approve 4 calls, deny 2").isEnabled());
    await tabTo(button("Approve 4 calls, deny 2"));
    await page.keyboard.press("Enter");
    await shows(region("Value"), '["fulfilled","rejected","rejected","fulfilled"]');
    expect(readdirSync(folder).sort()).toEqual(["a", "c", "notes.txt", "ran"]);
    expect(await page.locator(":focus").getAttribute("aria-label")).toBe("Conversation");
  });

  test("resolves an uncertain call, and amends a failed script after a look at what is reused", async () => {
    const source = (last: string) => `await write_file({ path: "amended.log", content: "once\\n", append: true });
      const { stdout } = await shell({ command: "touch slow; sleep 60", timeout: 0.1, check: true });
      return ${last};`;
    const { sessionId } = await stack.script(source("stdout"), { workspace });
    await open(`#/run/${sessionId}`);
    await shows(region("Error"), "timed out");
    await button("Resume").click();
    await shows(region("Error").nth(1), "timed out");
    await reaches("failed");

    const uncertain = page.getByRole("group", { name: /touch slow/ });
    await uncertain.getByLabel("Its result").fill("not JSON");
    await button("It took effect").click();
    await shows(alert(), "as JSON");
    await uncertain.getByLabel("Its result").fill('{ "stdout": "by hand" }');
    await button("It took effect").click();
    await uncertain.waitFor({ state: "detached" });

    await button("Edit and amend").click();
    const editor = page.getByRole("textbox", { name: "Script" });
    await editor.fill("return 1;");
    await button("See what will be reused").click();
    await shows(page.getByRole("form", { name: "Amend" }), "2 done before, and no longer asked for");
    await button("Amend anyway").waitFor();
    await editor.fill(source("stdout.toUpperCase()"));
    await button("See what will be reused").click();
    await shows(page.getByRole("form", { name: "Amend" }), "2 reused");
    await button("Amend").click();
    await shows(region("Value"), "BY HAND");
    expect([linesOf(join(workspace, "amended.log")), await button("Edit and amend").count()]).toEqual([["once"], 0]);
  });

  test("says why a script that never ran cannot be resumed, and runs its fix with its input", async () => {
    const { sessionId } = await stack.script("return missing(input);", { workspace, input: "x".repeat(3000) });
    await open(`#/run/${sessionId}`);
    await button("Resume").click();
    await shows(alert(), "refused before it ran");
    await reaches("failed");
    await button("Edit and amend").click();
    await page.getByRole("textbox", { name: "Script" }).fill("return String(input).length;");
    await page.keyboard.press("Control+Enter");
    await button("Run it").click();
    await shows(region("Value"), "3000");
    expect(await alert().count()).toBe(0);
  });

  test("gives each user an inbox, and only the buttons that they may use", async () => {
    const roles = { ada: [], bob: ["approver"] };
    const authenticate = (request: Request) => {
      const user = request.headers.get("authorization")!.slice("Bearer ".length);
      return roles[user] ? { user, roles: roles[user] } : null;
    };
    const { url } = await serve(stack.client, { authenticate, settings: { tools: ["write_file", "ask_user"] } });
    const start = async (name: string, script: string) => {
      const request = {
        method: "POST",
        headers: { authorization: "Bearer ada" },
        body: JSON.stringify({ name, script }),
      };
      return ((await (await fetch(`${url}/sessions`, request)).json()) as any).sessionId;
    };
    const id = await start("Writes", 'await Promise.all(["a", "b"].map((path) => write_file({ path, content: "" })));');
    await start("Asks", 'return await ask_user({ question: "Where?", schema: { enum: ["North", "South"] } });');
    await stack.client.plan(id);
    const waiting = page.getByRole("navigation", { name: "Waiting" }).getByRole("link");

    await open("#/inbox", url, "ada");
    await shows(region("Plan"), "It waits for an approver");
    expect([await page.title(), await waiting.count()]).toEqual(["(2) Perdure", 2]);
    expect([await page.getByText(/^(Approve|Strike)/).count(), await tab("Jobs").count()]).toEqual([0, 0]);
    await waiting.filter({ hasText: "Where?" }).click();
    await button("South").click();
    await until(async () => (await page.title()) === "(1) Perdure");
    await button("Sign out").click();

    await page.getByLabel("Token").fill("bob");
    await page.keyboard.press("Enter");
    await tab("Inbox").click();
    await button("Approve 2 calls").waitFor();
    await page.getByLabel("Reason to deny").fill("Not today");
    await button("Deny").click();
    await shows(page.getByRole("heading"), "Nothing waits for you");
    expect(await page.title()).toBe("Perdure");
    const denial = { approved: false, by: "bob", reason: expect.stringContaining("Not today") };
    expect(await stack.client.decisions({ sessionId: id })).toMatchObject([denial, denial]);
  });

  test("lists a job with its runs and versions, and approves a proposed repair", async () => {
    const source =
      'const day = await read_file({ path: "day" });\nif (day === "Sunday") throw new Error("Closed");\nreturn day;';
    const patch = {
      source: source.replace('throw new Error("Closed")', 'return "rest"'),
      explanation: "Rest on **Sunday**.",
    };
    const { client } = await stack.model([calls("propose_patch", patch), says("Proposed.")]);
    const folder = tempFolder({ day: "Saturday" });
    await client.addSchedule({ source }, { id: "daily", workspace: folder, onDemand: true, repair: true });
    try {
      await (await client.startJob("daily")).result();
      writeFileSync(join(folder, "day"), "Sunday");
      await open("#/jobs", (await serve(client, { workspace: folder })).url);
      await page.getByRole("link", { name: "daily" }).click();
      await button("Run now").click();
      await shows(region("Error"), "Closed");
      await page.goBack();
      const proposal = region("Proposed repair");
      await shows(proposal, /Rest on Sunday.*1 of 1 run the same/s);
      await shows(proposal.locator(".added"), 'return "rest"');
      expect(await region("Runs").locator(".state").allTextContents()).toEqual(["failed", "completed"]);
      await button("Approve the repair").click();
      await shows(region("Versions").locator("summary").first(), /Version 2 repaired/);
      await shows(region("Runs").locator(".state").first(), "completed");
    } finally {
      await client.removeSchedule("daily");
    }
  });

  test("shows a long diff whole, and marks a denied call as such", async () => {
    const content = 'Array.from({ length: 9000 }, (_, n) => "line number " + n).join("\\n")';
    await runScript(`await write_file({ path: "long.txt", content: ${content} });`);
    const diff = region("Approval").locator(".diff");
    await shows(diff, "+line number 8999");
    expect((await diff.textContent())!.match(/\+line number/g)).toHaveLength(9000);
    await diff.evaluate((element) => element.lastElementChild!.scrollIntoView());
    await shows(diff.locator(".added"), "line number 8999");
    await page.getByLabel("Reason to deny").fill("Too long");
    await page.keyboard.press("Enter");
    await shows(region("Stopped"), "The user said no: Too long");
    await reaches("denied");
    await showTrace();
    await button("4 denied").waitFor();
    expect(await page.locator(".error").count()).toBe(0);
  });

  test("approves one call, denies another and answers a question", async () => {
    await runScript(`await shell({ command: "echo ran >> approved.txt" });
      const denial = await shell({ command: "touch denied.txt" }).catch((error) => error.name);
      return [denial, await ask_user({ question: "How many?", schema: { type: "number" } })];`);
    await button("Go call by call").click();
    await shows(region("Approval"), "approved.txt");
    expect(existsSync(join(workspace, "approved.txt"))).toBe(false);
    await button("Approve").click();
    await shows(region("Approval"), "denied.txt");
    // As the late half of a double click, which must not approve this call.
    await until(() => button("Approve").isEnabled());
    await button("Approve").evaluate((target) => target.dispatchEvent(new MouseEvent("click", { detail: 2 })));
    await button("Deny").click();
    await page.getByLabel("Answer").fill("many");
    await button("Answer").click();
    await shows(alert(), "does not fit");
    await page.getByLabel("Answer").fill("7");
    await button("Answer").click();
    await shows(region("Value"), '["Denied",7]');
    expect(linesOf(join(workspace, "approved.txt"))).toEqual(["ran"]);
    expect(existsSync(join(workspace, "denied.txt"))).toBe(false);
  });

  test("attaches what is dropped or pasted, but not the picture that comes with copied cells", async () => {
    await open();
    const bring = (type: string, name: string, formats: string[]) =>
      task().evaluate(
        (box, [type, name, formats]) => {
          const data = new DataTransfer();
          data.items.add(new File(["x"], name));
          for (const format of formats) data.setData(format, "x");
          const init = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
          return !box.dispatchEvent(type === "drop" ? new DragEvent(type, init) : new ClipboardEvent(type, init));
        },
        [type, name, formats] as const,
      );
    await until(() => bring("drop", "dropped.csv", []));
    await button("Remove dropped.csv").waitFor();
    expect(await bring("paste", "cells.png", ["text/html", "text/plain"])).toBe(false);
    await bring("paste", "copied.png", ["text/html"]);
    await button("Remove copied.png").waitFor();
    expect(await button(/^Remove /).count()).toBe(2);
  });

  test("pauses, resumes and cancels", async () => {
    await runScript("await sleep(86_400_000);");
    await showTrace();
    await shows(rows(), "86400000 ms");
    await button("Pause").click();
    await reaches("paused");
    await button("Resume").click();
    await shows(rows(), "resumed");
    await button("Cancel").click();
    await reaches("cancelled");
    expect((await stack.client.show(sessionId())).state).toBe("cancelled");
    await shows(page.locator(".row.script"), "cancelled");
    expect(await page.locator(".error").count()).toBe(0);
    await button("Resume").click();
    await shows(page.locator(".row.turn.open"), "turn 2");
  });

  test("cancels while a pause still waits for the model", async () => {
    const never = holds(says("A reply that is never finished"));
    const { client } = await stack.model([never]);
    const turn = await client.start("Go", { workspace });
    await open(`#/run/${turn.sessionId}`);
    await shows(region("Reply"), "A reply");
    await button("Pause").click();
    await reaches("pausing");
    await page.reload();
    await shows(region("Reply"), "A reply");
    await reaches("pausing");
    await button("Cancel").click();
    await reaches("cancelled");
    expect((await client.result(turn.sessionId)).state).toBe("cancelled");
  });

  test("goes on from its last event when the server comes back", async () => {
    const client = await connect({ env: stack.env });
    const first = await serveHttp(client, { token, workspace });
    const waiting = await stack.script('return await ask_user({ question: "Ready?" });', { workspace });
    await open(`#/run/${waiting.sessionId}`, first.url);
    await shows(region("Question"), "Ready?");
    const { lastEvent } = await stack.client.show(waiting.sessionId);
    await first.close();
    await client.close();
    await reaches("reconnecting");
    await task().fill("Not lost");
    await page.keyboard.press("Enter");
    await shows(alert(), "Cannot reach the server");
    await shows(alert(), "did not reach the server");
    const resumed = page.waitForRequest(/events$/);
    await stack.client.answer(waiting.sessionId, "while it was away");
    await serve(stack.client, { port: Number(new URL(first.url).port) });
    await shows(region("Value"), "while it was away");
    expect((await resumed).headers()["last-event-id"]).toBe(String(lastEvent));
    expect([await alert().count(), await task().inputValue()]).toEqual([0, "Not lost"]);
    await showTrace();
    await rows().first().waitFor();
    await until(async () => (await page.locator(".row.open").count()) === 0);
    expect(await rows().count()).toBe(spansOf(waiting.sessionId, await stack.events(waiting.sessionId)).length);
  });

  test("gives up its stream while its tab is hidden", async () => {
    const { sessionId } = await stack.script('return await ask_user({ question: "Ready?" });', { workspace });
    await open(`#/run/${sessionId}`);
    await shows(page.locator("summary"), "ask_user");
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
    await task().fill(markup);
    await page.keyboard.press("Enter");
    await shows(region("Approval"), markup);
    await expectNoMarkup();
    await button("Approve").click();
    await shows(region("Reply"), "<img src=x");
    await reaches("running");
    last.release();
    await reaches("completed");
    await shows(region("Reply"), /<script>alert\(2\)<\/script> <b> a \ufffd and/);
    await expectNoMarkup();

    await showTrace();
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
    await showTrace();
    await reaches("completed");
    await page.getByText("10,003 spans").waitFor();
    expect(await rows().count()).toBeLessThan(60);
    await page.getByRole("tree").press("Home");
    await shows(selected(), "turn 1");
    await page.getByRole("tree").press("End");
    await shows(selected(), "load");
    const [row, tree] = [(await selected().boundingBox())!, (await page.getByRole("tree").boundingBox())!];
    expect(row.y + row.height).toBeCloseTo(tree.y + tree.height, -0.5);
    await tab("Conversation").click();
    await page.getByText("10,001 calls").click();
    await shows(page.locator("summary"), "load");
    expect(await page.locator("*").count()).toBeLessThan(1500);
  });

  test("reads a file however it was saved, and names bad lines by number", async () => {
    await open("#/traces");
    const good = [spanLine("first é"), "", spanLine("second", { parentId: "first é" })];
    await openFile(Buffer.from(`\ufeff${good.join("\r\n")}\r\n`, "utf16le"));
    await shows(rows(), "first é");
    expect([await rows().count(), await alert().count()]).toEqual([2, 0]);

    const wrongType = spanLine("c", { attributes: { "perdure.script.source": 5 } });
    await openFile(`\ufeff${[...good, wrongType, spanLine("d", { end: 1 }), '{"spanId": "cut'].join("\n")}`);
    await shows(alert(), "Left out 3 lines");
    expect(await alert().textContent()).toContain(
      'Line 4 has no valid "attributes.perdure.script.source". Line 5 ends before it starts. Line 6 is not JSON.',
    );
    expect(await rows().count()).toBe(2);

    await openFile("[1, 2]");
    await shows(alert(), "holds no spans. Line 1 is not an object.");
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

  test("filters at once from any place and under any fold, and keeps an opened trace", async () => {
    await open("#/traces");
    const children = Array.from({ length: 5000 }, (_, n) => spanLine(`child ${n}.`, { parentId: "root" }));
    await openFile([spanLine("root"), ...children].join("\n"));
    await page.getByRole("tree").press("End");
    await shows(selected(), "child 4999.");
    const filter = page.getByLabel("Filter spans");
    await filter.fill("child 12.");
    // With no wait: the first frame has them.
    expect(await rows().locator("b").allTextContents()).toEqual(["root", "child 12."]);
    await filter.fill("");
    await rows("root").locator(".twisty").click();
    expect(await rows().count()).toBe(1);
    await filter.fill("no such span");
    await reaches("No span matches");
    await filter.fill("child 13.");

    await tab("Sessions").click();
    await page.goBack();
    await shows(rows(), "child 13.");
    expect(await rows().count()).toBe(2);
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
    await rows("publish.sh").click();
    const details = (await page.getByRole("complementary").filter({ hasText: "publish.sh" }).boundingBox())!;
    expect(details.y + details.height).toBeCloseTo(700);
    await button("Close").click();
    await page.getByRole("complementary").waitFor({ state: "hidden" });
  });

  test("runs the scorecard, and links each task to its session", async () => {
    await open("#/scorecard");
    await shows(page.getByRole("heading"), "no scorecard yet");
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
    await shows(region("Reply"), latest.rows[0].text.split("\n")[0]);

    await tab("Sessions").click();
    const ofScorecard = page.getByRole("cell", { name: /^scorecard-/ });
    await page.locator(".sessions, .empty").waitFor();
    expect(await ofScorecard.count()).toBe(0);
    await page.getByRole("switch").check();
    await until(async () => (await ofScorecard.count()) === latest.tasks);
    await stack.client.delete(latest.rows[0].sessionId);
    expect((await json("/scorecard")).latest).toEqual(latest);
  });

  test("shows a suite's progress, tells of one that a restart cut off, and cancels one", async () => {
    const never = holds(says("A reply that is never finished"));
    const { client } = await stack.model(() => never);
    const folder = tempFolder();
    const first = await serveHttp(client, { token, workspace: folder });
    await open("#/scorecard", first.url);
    await button("Run the suite").click();
    await never.reached;
    await reaches(/^0 of \d+ tasks$/);
    await first.close();
    await serve(client, { workspace: folder, port: Number(new URL(first.url).port) });
    await shows(alert(), "did not finish");
    await button("Run the suite").click();
    await button("Cancel").click();
    await button("Run the suite").waitFor();
    expect(await alert().count()).toBe(0);
  });
});
