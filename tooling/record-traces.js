// `node tooling/record-traces.js`, after a build: records the web page's bundled traces and the manual's two pictures from
// real runs, in a home of its own. Build again to serve the new traces.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { connect } from "../dist/client/client.js";
import { serveHttp } from "../dist/client/http/server.js";
import { stackStatus, stopStack } from "../dist/client/stack/index.js";
import { runs, says, serveScriptedModel, thinks } from "../dist/client/testing/index.js";
import { spansOf } from "../dist/core/spans.js";
import { launchChromium } from "./chromium.js";
import { ROOT, writeIfChanged } from "./files.js";

const FILES = {
  "api/test.sh": "sleep 1.5; echo 41 passed",
  "billing/test.sh": "sleep 3.4; echo 27 passed",
  "web/test.sh": "sleep 2.2; echo 58 passed",
  "publish.sh": 'echo "$1" >> published.txt; sleep 2; echo "published $1"',
  "package.json": '{"version":"2.4.0"}',
  "notes/api.md": "Orders can be filtered by date.",
  "notes/billing.md": "Invoices round to the nearest cent.",
  "src/http.ts": moduleOf("fetchPage", 3000),
  "src/mail.ts": moduleOf("sendMail", 10000),
  "src/queue.ts": moduleOf("takeJob", 500),
};

function moduleOf(name, timeout) {
  return `const TIMEOUT_MS = ${timeout};\nconst RETRIES = 0;\n\nexport const ${name} = withRetries(RETRIES, TIMEOUT_MS);\n`;
}

const RELEASE = "Test every package, and publish the release if all of them pass";
const RELEASE_SCRIPT = `// Test, then publish.
const suites = await glob({ pattern: "*/test.sh" });
const runs = await Promise.all(
  suites.map((suite) => shell({ command: \`sh \${suite}\` })),
);
const failed = runs.filter((run) => run.exit_code !== 0);
if (failed.length > 0) return { failed };

const manifest = await read_file({ path: "package.json" });
const { version } = JSON.parse(manifest);
// This must never run twice.
await shell({ command: \`sh publish.sh \${version}\` });

const tests = runs
  .map((run) => parseInt(run.stdout))
  .reduce((sum, count) => sum + count, 0);
await write_file({
  path: "RELEASE.md",
  content: \`\${version}: \${tests} tests passed\\n\`,
});
return { version, tests };`;

const CHANGELOG = "Write a changelog from the notes, with a subagent for each";
const CHANGELOG_SCRIPT = `// One subagent for each note.
const notes = await glob({ pattern: "notes/*.md" });
const lines = await Promise.all(
  notes.map((path) => subagent({ prompt: \`Summarise \${path}\` })),
);
const content = lines.map((line) => \`- \${line}\\n\`).join("");
await write_file({ path: "CHANGELOG.md", content });
return lines.length;`;

const FIND = "Retries seem switched off. Where?";
const FIND_SCRIPT = `// Look for the setting.
return await grep({ pattern: "RETRIES =|TIMEOUT_MS =", path: "src" });`;
const FOUND = `Three modules set \`RETRIES\` to **0**:

| Module | Used for | Timeout |
|---|---|--:|
| \`src/http.ts\` | Fetching pages | 3 s |
| \`src/mail.ts\` | Sending mail, which is not safe to repeat | 10 s |
| \`src/queue.ts\` | Taking jobs | 0.5 s |`;
const FIX = "Switch them back on, and run the tests";
const FIX_SCRIPT = `// Raise the retries, then test.
const change = { old_string: "RETRIES = 0", new_string: "RETRIES = 3" };
const paths = await glob({ pattern: "src/*.ts" });
await Promise.allSettled(paths.map((path) => edit_file({ path, ...change })));
return await shell({ command: "sh api/test.sh" });`;

function reply({ prompt, lastResult }) {
  if (prompt.includes(FIX)) return runs(FIX_SCRIPT);
  if (prompt.includes(FIND)) return lastResult ? says(FOUND) : runs(FIND_SCRIPT);
  const note = /notes\/\w+\.md/.exec(prompt)?.[0];
  if (note) return lastResult ? says(FILES[note]) : runs(`return await read_file({ path: "${note}" });`);
  if (prompt.includes(CHANGELOG)) return lastResult ? says("CHANGELOG.md has two entries.") : runs(CHANGELOG_SCRIPT);
  if (!lastResult) return thinks("The suites are independent, so they can run side by side.", runs(RELEASE_SCRIPT));
  assert.match(lastResult, /2\.4\.0.*126/s);
  return says("All 126 tests pass in api, billing and web. Version 2.4.0 is published, and noted in RELEASE.md.");
}

async function spansUnder(client, sessionId, caller) {
  const events = [];
  for await (const event of client.events(sessionId)) events.push(event);
  const spans = spansOf(sessionId, events, caller);
  for (const { traceId, attributes } of spans.filter((span) => span.attributes["perdure.subagent"])) {
    const callId = attributes["gen_ai.tool.call.id"];
    spans.push(...(await spansUnder(client, attributes["perdure.subagent"], { traceId, callId })));
  }
  return spans;
}

async function save(client, name, { sessionId, state, error }) {
  assert.equal(state, "completed", error?.message);
  const text = (await spansUnder(client, sessionId)).map((span) => `${JSON.stringify(span)}\n`).join("");
  assert.ok(!text.includes(folder) && !text.includes(ROOT), `The trace ${name} names a local path.`);
  writeIfChanged(join(ROOT, `client/web/traces/${name}.jsonl`), text);
}

async function recordFaults(client) {
  const prompt = "What is half of the length of a marathon in miles?";
  await save(
    client,
    "faults",
    await client.run(prompt, { workspace, settings: { inject_faults: { rate: 0.4, seed: 1 } } }),
  );
}

async function recordSubagents(client) {
  const settings = { ...SCRIPTED, policy: { ask: ["write_file"] } };
  const { sessionId } = await client.run(CHANGELOG, { workspace, settings });
  await client.approve(sessionId, { by: "recorder" });
  await save(client, "subagents", await (await client.attach(sessionId)).result());
}

/** Opens the page on a server of its own, and hands it to `use` with a function that sends a prompt. */
async function withPage(client, options, use) {
  const token = randomUUID();
  const server = await serveHttp(client, { token, workspace, settings: SCRIPTED, ...options });
  const browser = await launchChromium();
  try {
    const page = await browser.newPage({ viewport: { width: 1400, height: 850 }, colorScheme: "dark" });
    page.setDefaultTimeout(120_000);
    await page.goto(`${server.url}/#token=${token}`);
    await use(page, async (prompt) => {
      await page.getByLabel("Task", { exact: true }).fill(prompt);
      await page.keyboard.press("Enter");
    });
  } finally {
    await browser.close();
    await server.close();
  }
}

async function photograph(page, name) {
  await page.mouse.click(700, 20);
  await page.screenshot({ path: join(ROOT, "docs", name), animations: "disabled" });
}

function recordWorkerKill(client) {
  return withPage(client, { yes: true }, async (page, send) => {
    await page.getByRole("switch").check();
    await page.getByLabel("Fault rate").fill("20");
    await send(RELEASE);
    await page.getByRole("link", { name: "Trace", exact: true }).click();
    const ledger = join(workspace, "published.txt");
    for (const patience = AbortSignal.timeout(120_000); !existsSync(ledger);) await delay(20, 0, { signal: patience });
    process.kill((await stackStatus(env)).workerPid, "SIGKILL");
    await save(client, "worker-kill", await (await client.attach(page.url().split("/").at(-2))).result());
    assert.equal(readFileSync(ledger, "utf8"), "2.4.0\n");
    await page.getByRole("status").getByText("completed").waitFor();
    await photograph(page, "trace.png");
  });
}

function photographReview(client) {
  return withPage(client, {}, async (page, send) => {
    await send(FIND);
    await page.getByRole("status").getByText("completed").waitFor();
    await send(FIX);
    await page.getByRole("group", { name: "Call 2" }).getByRole("button", { name: "Strike out" }).click();
    await page.getByRole("button", { name: /^Approve/ }).click({ trial: true });
    await photograph(page, "screenshot.png");
  });
}

const SCRIPTED = { provider: "anthropic", model: "scripted-model" };
const folder = realpathSync(mkdtempSync(join(tmpdir(), "perdure-traces-")));
const workspace = join(folder, "workspace");
for (const [path, text] of Object.entries(FILES)) writeIfChanged(join(workspace, path), text);
const env = { PATH: process.env.PATH, HOME: process.env.HOME, PERDURE_HOME: join(folder, "home") };
const model = await serveScriptedModel(reply);
const offline = await connect({ env });
const scripted = await connect({ env: { ...env, ...model.env } });
try {
  // The first run of a new worker is mostly its start.
  await offline.runScript("return 1", { workspace });
  await recordFaults(offline);
  await recordSubagents(scripted);
  await recordWorkerKill(scripted);
  await photographReview(scripted);
} finally {
  await Promise.all([offline.close(), scripted.close(), model.close()]);
  await stopStack(env);
  rmSync(folder, { recursive: true, force: true });
}
